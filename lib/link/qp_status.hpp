// A snapshot of one QP's state and counters, for status reports. The counters start from 0 each
// time the QP is connected.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <optional>

#include "base/time.hpp"
#include "path/plane_symptom.hpp"
#include "topology/plane.hpp"
#include "wire/address.hpp"

namespace mrc::transport {

struct QpStatus {
  uint32_t number = 0;
  ibv_qp_state state = IBV_QPS_RESET;
  wire::IpAddress peer{};
  // These are the ids of the QP's profiles of entropy values (paths) and of congestion control. A
  // controller defines such profiles. An empty id means that the QP uses the settings of the config
  // file.
  std::optional<uint64_t> ev_profile;
  std::optional<uint64_t> cc_profile;

  // The packets and the bytes sent both include retransmissions.
  uint64_t packets_sent = 0;
  uint64_t bytes_sent = 0;
  uint64_t packets_resent = 0;
  // Counts the packets whose payload a congested switch cut off.
  uint64_t trims = 0;
  // Counts the acknowledgements that reported an ECN mark on this QP's data.
  uint64_t ecn_echoes = 0;
  uint64_t bytes_received = 0;
  // This is the congestion window, in bytes.
  uint32_t window = 0;
  // Counts the packets that were sent and that no transport ACK covers yet.
  uint32_t packets_outstanding = 0;
  // This is the smoothed round-trip time of the slowest plane in use, or 0 before the first sample.
  Duration rtt{};
  // The QP keeps its data off these planes (parallel networks), because they are dead or sick, or
  // the peer reported its ports there as down.
  path::PlaneSet avoided_planes;
  // This says for each plane why the QP gives it little or no data.
  std::array<path::PlaneSymptom, path::kMaxPlanes> symptoms{};
};

}  // namespace mrc::transport
