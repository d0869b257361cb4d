// The JSON form of the State: the profiles, disabled ports and denials that controllers have set on
// a device. The state file and the control socket both use this form.
#pragma once

#include <string>

#include "base/checked_json.hpp"
#include "control/model/state.hpp"

namespace mrc::control {

// This is nlohmann's JSON type, with keys kept in insertion order. Reading a number that does not
// fit the integer type throws (see base/checked_json.hpp).
using Json = OrderedJson;

// This is the version of the state file's format. A later release reads every earlier version.
constexpr int kStateFormat = 1;

Json encode(const State& state);
// Throws unless the document is complete and valid. The code is EPROTONOSUPPORT if the document's
// format is later than kStateFormat.
State decode(const Json& document);

// Returns a profile's id as a JSON number, or a JSON null if there is no id.
Json id_or_null(const std::optional<uint64_t>& id);

// Serialises a document. Bytes that are not UTF-8 are replaced, and non-ASCII characters are
// escaped. With the default `indent`, the text is a single line.
std::string text_of(const Json& document, int indent = -1);

}  // namespace mrc::control
