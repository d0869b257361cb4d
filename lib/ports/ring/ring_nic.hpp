// The default device's NIC: four ports on one end of the shared-memory link. It needs no DPDK.
#pragma once

#include <memory>

#include "ports/nic.hpp"
#include "ports/ring/local_link.hpp"

namespace mrc::ring {

// `link` must outlive the result. `extra_frames` is as in runtime::NicRequest, and `nonce` is a
// random number.
std::unique_ptr<engine::Nic> open_nic(const config::DeviceConfig& config, const LocalLink& link,
                                      size_t extra_frames, uint32_t nonce);

}  // namespace mrc::ring
