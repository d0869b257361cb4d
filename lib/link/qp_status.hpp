#pragma once

#include <infiniband/verbs.h>

#include <optional>

#include "base/time.hpp"
#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::transport {

// One QP at one moment. The counts start with its connection.
struct QpStatus {
  uint32_t number = 0;
  ibv_qp_state state = IBV_QPS_RESET;
  wire::IpAddress peer{};
  std::optional<uint64_t> ev_profile;  // nothing: the config file's
  std::optional<uint64_t> cc_profile;

  uint64_t packets_sent = 0;  // resends included, here and in the bytes
  uint64_t bytes_sent = 0;
  uint64_t packets_resent = 0;
  uint64_t trims = 0;
  uint64_t ecn_echoes = 0;
  uint64_t bytes_received = 0;
  uint32_t window = 0;
  uint32_t packets_outstanding = 0;
  Duration rtt{};  // smoothed, of the slowest plane in use; 0 before the first
  path::PlaneSet avoided_planes;
};

}  // namespace mrc::transport
