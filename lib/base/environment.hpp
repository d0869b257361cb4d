// Reads environment variables, such as the MRC_* variables that configure libmrc.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace mrc {

// Returns nothing if the variable is unset or empty. In a setuid program every variable counts as
// unset, because the user who sets it is not trusted.
inline std::optional<std::string> environment(const char* name) {
  const char* value = secure_getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace mrc
