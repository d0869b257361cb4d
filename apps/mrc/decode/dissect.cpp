#include "mrc/decode/dissect.hpp"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include "mrc/decode/network_dissector.hpp"
#include "mrc/decode/transport_dissector.hpp"

namespace mrc::cli {

DecodedFrame dissect(const CapturedFrame& captured, const wire::Dialect& dialect) {
  DecodedFrame frame;
  NetworkDissector network(captured.bytes, dialect, frame);
  frame.verdict = network.from_link(captured.link_type);
  if (frame.verdict == Verdict::kOk) frame.verdict = dissect_transport(network.datagram(), frame);

  if (frame.verdict == Verdict::kNotMrc) {
    frame.why_unchecked.clear();
  } else if (frame.verdict == Verdict::kUnknownLinkType) {
    frame.why_unchecked = "the link type is " + link_type_name(captured.link_type);
  } else if (network.is_fragment()) {
    frame.verdict = Verdict::kFragment;
    frame.why_unchecked = "IP fragments are not reassembled";
  } else if (frame.verdict == Verdict::kTruncated) {
    frame.why_unchecked =
        captured.bytes.size() < captured.length
            ? fmt::format("{} of {} bytes were captured", captured.bytes.size(), captured.length)
            : "the frame is shorter than its headers say";
  }
  return frame;
}

bool can_dissect(int link_type) {
  return dissect({.link_type = link_type}, {}).verdict != Verdict::kUnknownLinkType;
}

std::string link_type_name(int link_type) {
  const char* name = pcap_datalink_val_to_name(link_type);
  return name != nullptr ? name : std::to_string(link_type);
}

}  // namespace mrc::cli
