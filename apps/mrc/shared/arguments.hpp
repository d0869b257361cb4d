#pragma once

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

namespace mrc::cli {

// Adds --config. The flag sets MRC_CONFIG, which libmrc reads in this process and in any program
// that this process starts.
inline void add_config_option(CLI::App& command) {
  command
      .add_option_function<std::string>(
          "--config",
          [](const std::string& path) {
            setenv("MRC_CONFIG",
                   path == "default" ? "default" : std::filesystem::absolute(path).c_str(), 1);
          },
          "The device's config file, to use in place of MRC_CONFIG or /etc/mrc/mrc.toml")
      ->type_name("FILE");
}

// Adds ctl, stat and map. Parsing sets `chosen` if it meets one of them.
void add_operations(CLI::App& app, std::function<int()>& chosen);

}  // namespace mrc::cli
