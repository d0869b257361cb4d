#pragma once

#include <string>

#include "base/time.hpp"
#include "wire/address.hpp"
#include "wire/frame.hpp"

namespace mrc::engine {

struct PortInfo {
  std::string device;
  std::string driver;
  wire::MacAddress mac{};
  uint32_t mtu = 0;
  uint32_t speed_mbps = 0;  // 0 where there is no wire
  bool link_up = false;
};

// One plane's Ethernet port. All ports of a device share one FramePool.
class Port : Pinned {
 public:
  virtual ~Port() = default;

  // Fills a prefix of `frames`, which the caller then owns.
  virtual size_t receive(std::span<wire::Frame> frames, Instant now) = 0;
  // Takes over a prefix of `frames`. The rest found the ring full.
  virtual size_t transmit(std::span<wire::Frame> frames, Instant now) = 0;
  // When receive() must be called next, even if nothing arrives.
  virtual Instant deadline() const { return kNever; }
};

}  // namespace mrc::engine
