// What the subcommands of `mrc` use to declare their flags. This header includes CLI11, the
// command-line parser, which takes long to compile, so only main.cpp and each subcommand's
// flags.cpp should include it.
#pragma once

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "mrc/shared/action.hpp"

namespace mrc::cli {

// Adds a subcommand to `parent`, and returns the subcommand and a new Options, to whose fields the
// caller binds the flags. The Options live as long as the subcommand does. If the command line
// names the subcommand, parsing sets `chosen` to a call of `action` with those Options.
template <typename Options>
std::pair<CLI::App&, Options&> add_action(CLI::App& parent, const char* name, const char* help,
                                          Action& chosen, int (*action)(const Options&)) {
  CLI::App& command = *parent.add_subcommand(name, help);
  const auto options = std::make_shared<Options>();
  command.callback(
      [&chosen, options, action] { chosen = [options, action] { return action(*options); }; });
  return {command, *options};
}

// Adds a flag that takes a time such as 500ms. A bare number counts seconds. `Time` is a Duration
// or an optional Duration.
template <typename Time>
CLI::Option* add_time(CLI::App& command, const std::string& name, Time& time, const char* help) {
  const auto take = [&time, name](const std::string& text) {
    auto given = config::parse_duration(text);
    if (!given) given = config::parse_duration(text + "s");
    if (!given || *given < 1ms || *given > 24h) {
      throw Error(EINVAL, "{}: '{}' is not a time from 1ms to a day, such as 500ms or 2s",
                  name.substr(name.rfind("--")), text);
    }
    time = *given;
  };
  return command.add_option_function<std::string>(name, take, help)->type_name("TIME");
}

// Adds --config. The flag sets MRC_CONFIG, which libmrc reads in this process and in any program
// that this process starts. The word "default" in place of a file selects the default device.
inline CLI::Option* add_config_option(CLI::App& command) {
  return command
      .add_option_function<std::string>(
          "--config",
          [](const std::string& path) {
            setenv("MRC_CONFIG",
                   path == "default" ? "default" : std::filesystem::absolute(path).c_str(), 1);
          },
          "The device's config file, to use in place of MRC_CONFIG or /etc/mrc/mrc.toml")
      ->type_name("FILE");
}

}  // namespace mrc::cli
