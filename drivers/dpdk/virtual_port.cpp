#include "dpdk/virtual_port.hpp"

#include <string>

namespace mrc::dpdk {

bool is_memif_client(const config::PortConfig& port) {
  const auto has = [&](const char* argument) {
    return port.device.find(argument) != std::string::npos;
  };
  return is_memif(port) && !has("role=server") && !has("role=master");
}

// A memif copies frames, and so holds no mbufs.
MbufPool::Needs VirtualPort::needs() const { return {is_memif(config_) ? 0 : frames_in_rings()}; }

void VirtualPort::open(Pools pools) {
  configure(0, 0);
  set_up_rings(pools);
  make_queues(pools, {.gate = gate_});
  // A memif client cannot start before its server, and MemifKeeper tries again.
  if (const int result = start(); !is_memif_client(config_)) check(result, "start it");
  refresh_link();
}

void VirtualPort::refresh_link() {
  const std::lock_guard held(control_);
  link_ = read_link().has_value();
}

engine::PortLosses VirtualPort::losses() {
  if (is_memif(config_)) return {};
  const std::lock_guard held(control_);
  return read_losses().value_or(engine::PortLosses{});
}

}  // namespace mrc::dpdk
