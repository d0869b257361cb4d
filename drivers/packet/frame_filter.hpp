// The BPF program of a port's socket. It passes the frames that are addressed to the interface,
// except TCP, which would only fill the ring, and except the MRC packets of other processes.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace mrc::dpdk {

struct FrameFilter {
  std::vector<sock_filter> program() const;

  uint16_t udp_port;
  // With a range, an MRC packet passes only if it is for a QP in that range, or for QP 2.
  std::optional<unsigned> qp_range;
};

}  // namespace mrc::dpdk
