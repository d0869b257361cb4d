#include "mrc/help/help.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "mrc/shared/arguments.hpp"

namespace mrc::cli {
namespace {

std::string full_name_of(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return (parent != nullptr ? full_name_of(*parent) + " " : "") + command.get_name();
}

const CLI::App& subcommand_named(const CLI::App& parent, const std::string& name) {
  std::vector<std::string> names;
  for (const CLI::App* command : parent.get_subcommands({})) {
    if (names.emplace_back(command->get_name()) == name) return *command;
  }
  throw Error(EINVAL, "{} has no subcommand '{}'; it has {}", full_name_of(parent), name,
              names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")));
}

int print_help(const CLI::App& parent, const std::vector<std::string>& names) {
  const CLI::App* command = &parent;
  for (const std::string& name : names) command = &subcommand_named(*command, name);
  // App::help() would describe the subcommand that was parsed, which is `help` itself.
  fmt::print("{}", command->get_formatter()->make_help(command, full_name_of(*command),
                                                       CLI::AppFormatMode::Normal));
  return 0;
}

}  // namespace

void add_help(CLI::App& app, Action& chosen) {
  const std::vector<CLI::App*> commands = app.get_subcommands({});
  if (commands.empty()) return;
  for (CLI::App* command : commands) add_help(*command, chosen);

  CLI::App& help = *app.add_subcommand("help", "Print this help, or that of a subcommand");
  const auto names = std::make_shared<std::vector<std::string>>();
  help.add_option("subcommand", *names, "The subcommand to describe");
  help.callback(
      [&app, &chosen, names] { chosen = [&app, names] { return print_help(app, *names); }; });
}

}  // namespace mrc::cli
