// Lets the processes that have one config share its kernel interfaces, with no server.
//
// Each takes an end of a shared-memory link that belongs to the device's address, and the end's
// number is its range of QP numbers. A socket filter gives it only the frames of that range. Frames
// for the other processes cross the link.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "config/device_config.hpp"
#include "ports/nic.hpp"

namespace mrc::sharing {

// Opens the interfaces with a filter for `range`. Without a range they deliver every frame.
using OpenInterfaces = std::function<std::unique_ptr<engine::Nic>(std::optional<unsigned> range)>;

// `secret` is a random number. Throws EBUSY if other processes have all the ranges.
std::unique_ptr<engine::Nic> share_interfaces(const config::DeviceConfig& config, uint64_t secret,
                                              const OpenInterfaces& open);

// Returns whether any of this user's processes shares the interfaces in that way.
bool interfaces_are_in_use(const config::DeviceConfig& config);

}  // namespace mrc::sharing
