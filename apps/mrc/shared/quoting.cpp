#include "mrc/shared/quoting.hpp"

#include <nlohmann/json.hpp>

#include "base/escape.hpp"

namespace mrc::cli {

// JSON's escapes are valid in TOML too.
std::string in_quotes(const std::string& text) {
  return escape_controls_in_json(
      nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace mrc::cli
