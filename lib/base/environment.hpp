#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace mrc {

// An empty variable counts as unset, and so does any variable in a setuid program.
inline std::optional<std::string> environment(const char* name) {
  const char* value = secure_getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace mrc
