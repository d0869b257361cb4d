#include "dpdk/kernel_port.hpp"

#include <memory>
#include <span>

#include "base/error.hpp"

namespace mrc::dpdk {

KernelPort::KernelPort(const config::PortConfig& config, const FrameFilter& filter,
                       PortMonitor& monitor)
    : monitor_(monitor),
      interface_(config.device),
      socket_(interface_, filter, config.mtu, config.vlan, config.receive_descriptors) {
  const auto mac = interface_.ethernet_address();
  if (!mac)
    throw Error(EINVAL, "port {} is not an Ethernet interface; name one that is", config.device);
  info_ = {config.device, "af_packet", {*mac}, config.mtu};
  speed_mbps_ = config.speed_mbps != 0 ? config.speed_mbps : interface_.speed_mbps().value_or(0);
}

void KernelPort::open(std::span<const std::unique_ptr<MbufPool>> pools) {
  for (const auto& pool : pools) queues_.emplace_back(*this, *pool, queues_.empty());
  refresh_link();
}

void KernelPort::refresh_link() {
  // The carrier is read only when the link is in doubt. It is exact, but reading it takes the
  // kernel's network lock.
  const bool in_doubt = send_failed_.exchange(false) || !link_up();
  const bool up = interface_.is_running() && (!in_doubt || interface_.has_carrier().value_or(true));
  if (up && !link_up()) socket_.clear_error();
  link_ = up;
}

engine::PortLosses KernelPort::losses() {
  return {missed_ += socket_.take_missed_count(), socket_.times_pool_empty(),
          unsent_ + socket_.frames_refused()};
}

size_t KernelPort::Queues::receive(std::span<wire::Frame> frames, Instant /*now*/) {
  return receives_ ? port_.socket_.receive(frames, pool_) : 0;
}

size_t KernelPort::Queues::transmit(std::span<wire::Frame> frames, Instant /*now*/) {
  size_t taken = 0;
  for (; taken < frames.size(); ++taken) {
    const int error = port_.socket_.send(frames[taken]);
    if (error == EAGAIN) break;
    if (error == 0) continue;
    ++port_.unsent_;
    if (error == ENETDOWN) port_.link_ = false;
    if (!port_.send_failed_.exchange(true)) port_.monitor_.check_soon(port_);
  }
  pool_.release(frames.first(taken));
  return taken;
}

}  // namespace mrc::dpdk
