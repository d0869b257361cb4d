#include "mrc/shared/generated_config.hpp"

#include "base/error.hpp"

namespace mrc::cli {

config::DeviceConfig parse_generated_config(const std::string& text,
                                            const std::map<std::string, std::string>& flag_by_key) {
  try {
    return config::parse_device_config(text, "");
  } catch (const Error& error) {
    // The message has the form ":LINE: 'KEY' must be ...".
    std::string message = error.what();
    message.erase(0, message.find(' ') + 1);
    for (const auto& [key, flag] : flag_by_key) {
      if (message.starts_with("'" + key + "' must")) message.replace(0, key.size() + 2, flag);
    }
    throw Error(error.code(), "{}", message);
  }
}

}  // namespace mrc::cli
