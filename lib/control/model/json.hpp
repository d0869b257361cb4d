#pragma once

#include <string>

#include "base/checked_json.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

using Json = CheckedJson<nlohmann::ordered_map>;

// The state file's format. A later release reads every earlier one.
constexpr int kStateFormat = 1;

Json encode(const State& state);
// Throws unless it is whole, sound and of a known format.
State decode(const Json& document);

Json id_or_null(const std::optional<uint64_t>& id);

// Bytes that are not UTF-8 are replaced, and all but ASCII is escaped.
std::string text_of(const Json& document, int indent = -1);

}  // namespace mrc::control
