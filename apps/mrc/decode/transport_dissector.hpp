// Finds MRC's own headers in a captured UDP datagram: the BTH, and the headers behind it.
#pragma once

#include "mrc/decode/cursor.hpp"
#include "mrc/decode/decoded_frame.hpp"

namespace mrc::cli {

// The payload of a UDP datagram to MRC's port.
struct Datagram {
  Cursor captured;
  // This is the payload's size by the IP header. It means nothing in a trimmed packet.
  size_t size;
  // This is kOk, unless the headers around the datagram have already shown a fault.
  Verdict verdict;
};

// Adds the headers to `frame`, whose `packet` must be filled in as far as the UDP header.
Verdict dissect_transport(Datagram datagram, DecodedFrame& frame);

}  // namespace mrc::cli
