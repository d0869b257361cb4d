#pragma once

#include <span>
#include <vector>

#include "engine/device.hpp"

namespace mrc::engine {

using Question = transport::EndpointOperations::Question;
using Answer = transport::EndpointOperations::Answer;

// Sends each question once, as soon as its next hop is known, and waits until all are answered or
// the time is up. The device must have started, and the caller must not hold its lock. Throws
// EAGAIN if another inquiry does not end in time.
std::vector<Answer> inquire(Device& device, std::span<const Question> questions, Duration patience);

}  // namespace mrc::engine
