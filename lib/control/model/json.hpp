// The JSON form of a device's controller state. The state file and the control socket both use it.
#pragma once

#include <string>

#include "base/checked_json.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

using Json = CheckedJson<nlohmann::ordered_map>;

// This is the version of the state file's format. A later release reads every earlier version.
constexpr int kStateFormat = 1;

Json encode(const State& state);
// Throws unless the document is complete, valid and of a known format.
State decode(const Json& document);

Json id_or_null(const std::optional<uint64_t>& id);

// Serialises a document. Bytes that are not UTF-8 are replaced, and non-ASCII characters are
// escaped.
std::string text_of(const Json& document, int indent = -1);

}  // namespace mrc::control
