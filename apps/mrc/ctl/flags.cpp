// The command line of `mrc ctl`.
#include <charconv>
#include <utility>

#include "mrc/ctl/ctl.hpp"
#include "mrc/shared/arguments.hpp"
#include "mrc/shared/other_devices.hpp"

namespace mrc::cli {
namespace {

const CLI::Validator& digits_only() {
  static const CLI::Validator validator(
      [](std::string& text) -> std::string {
        uint64_t number = 0;
        const char* const end = text.data() + text.size();
        if (const auto read = std::from_chars(text.data(), end, number);
            read.ec != std::errc() || read.ptr != end)
          return "'" + text + "' is not a decimal number of up to 64 bits";
        text = std::to_string(number);  // CLI11 would read a leading 0 as octal.
        return "";
      },
      "");
  return validator;
}

std::pair<CLI::App&, ProfileOptions&> add_profile(CLI::App& ctl, const char* name, const char* help,
                                                  Action& chosen,
                                                  int (*action)(const ProfileOptions&)) {
  const auto [command, options] = add_action(ctl, name, help, chosen, action);
  command.add_option("id", options.id, "The profile's id")->required()->transform(digits_only());
  command.add_flag("--offline", options.offline, "Store the profile, but do not let QPs use it");
  return {command, options};
}

void add_profiles(CLI::App& ctl, Action& chosen) {
  {
    const auto [command, options] =
        add_profile(ctl, "set-format", "Set a format, which is the layout of an entropy value (EV)",
                    chosen, set_format);
    command.add_option("--mode", options.mode, "Where an EV goes in a packet")
        ->required()
        ->transform(CLI::IsMember({"udp", "stev", "srv6"}, CLI::ignore_case));
    command
        .add_option("--widths", options.widths,
                    "The widths of the EV's fields in bits, as in 32,16,16 (default: one field)")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::Range(1, 255));
  }
  {
    const auto [command, options] = add_profile(
        ctl, "set-ev", "Set an EV profile; its EVs are automatic unless --ev or --field is given",
        chosen, set_ev_profile);
    command.add_option("--format", options.format, "The id of the format of the profile's EVs")
        ->transform(digits_only());
    CLI::Option* count =
        command.add_option("--count", options.count, "The number of EVs to generate");
    CLI::Option* evs =
        command.add_option("--ev", options.evs, "Explicit EVs, as in p0/0xc001,p1/0xc002")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->excludes(count);
    command.add_option("--field", options.fields, "A field of generated EVs; repeatable")
        ->type_name("WIDTH:INIT[:MIN:MAX:MASK]")
        ->allow_extra_args(false)
        ->excludes(evs);
    command.add_option(
        "--min-active", options.least_active,
        "The number of EVs that a QP keeps in use even if they lose packets (default: 1)");
    command
        .add_option("--events", options.events,
                    "The changes of EV state to report to a controller's event CQ")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->transform(CLI::IsMember({"good", "bad"}, CLI::ignore_case));
  }
  const auto [command, options] =
      add_profile(ctl, "set-cc", "Set a congestion control profile", chosen, set_cc_profile);
  CLI::Option* fixed =
      command.add_flag("--fixed", options.fixed_window,
                       "Use a fixed window in place of NSCC, MRC's congestion control");
  command
      .add_option("parameter", options.parameters,
                  "NSCC's parameters, as in target_delay=20us max_cwnd=1M")
      ->excludes(fixed);
}

struct CtlOptions {
  bool json = false;
  bool force = false;
  bool all = false;
  std::string word;
  std::string plane;
  uint64_t id = 0;
  std::vector<std::string> names;
};

void add_path_commands(CLI::App& ctl, Action& chosen) {
  constexpr const char* kNames =
      "A plane (p1), switch (p0.t1.3), host port (p0.h5), link (p0.t0.2-t1.3) or EV "
      "(p0/0x4001c000)";
  constexpr const char* kForce = "Make the change even if it leaves this node no plane";
  {
    const auto [command, options] = add_action<CtlOptions>(
        ctl, "deny", "Keep traffic off planes, switches, links or EVs", chosen,
        [](const CtlOptions& given) { return deny(given.names, given.force); });
    command.add_option("name", options.names, kNames)->required();
    command.add_flag("--force", options.force, kForce);
  }
  {
    const auto [command, options] = add_action<CtlOptions>(
        ctl, "allow", "Let traffic use a denied plane, switch, link or EV again", chosen,
        [](const CtlOptions& given) { return allow(given.names, given.all); });
    CLI::Option* names = command.add_option("name", options.names, kNames);
    command.add_flag("--all", options.all, "Allow everything that is denied")->excludes(names);
  }
  const auto [command, options] =
      add_action<CtlOptions>(ctl, "port", "Take a plane's port out of service, or put it back",
                             chosen, [](const CtlOptions& given) {
                               return set_port(given.plane, given.word == "up", given.force);
                             });
  command.add_option("state", options.word, "The port's new state")
      ->required()
      ->transform(CLI::IsMember({"up", "down"}, CLI::ignore_case));
  command.add_option("plane", options.plane, "The port's plane, as in p1")->required();
  command.add_flag("--force", options.force, kForce);
}

}  // namespace

void add_ctl(CLI::App& app, Action& chosen) {
  CLI::App& ctl = *app.add_subcommand("ctl", "Set profiles, deny paths and follow events");
  ctl.require_subcommand(1);
  ctl.fallthrough();
  add_config_option(ctl);
  // This runs after the callback of ctl's own subcommand, which has set `chosen`.
  ctl.callback([&ctl, &chosen] {
    if (ctl.got_subcommand("help")) return;
    chosen = [action = chosen] {
      mention_other_devices();
      return action();
    };
  });
  {
    const auto [command, options] = add_action<CtlOptions>(
        ctl, "show", "Print the profiles, the denied paths and the ports that are down", chosen,
        [](const CtlOptions& given) { return show_state(given.json); });
    command.add_flag("--json", options.json,
                     "Print the state as JSON, in the form in which it is stored");
  }
  add_path_commands(ctl, chosen);
  add_profiles(ctl, chosen);
  {
    const auto [command, options] = add_action<CtlOptions>(
        ctl, "remove", "Remove a profile", chosen,
        [](const CtlOptions& given) { return remove_profile(given.word, given.id); });
    command.add_option("kind", options.word, "The kind of profile")
        ->required()
        ->transform(CLI::IsMember({"format", "ev", "cc"}, CLI::ignore_case));
    command.add_option("id", options.id, "The profile's id")->required()->transform(digits_only());
  }
  const auto [command, options] =
      add_action(ctl, "events", "Print a line whenever QPs give up paths or take them back", chosen,
                 follow_events);
  command.add_flag("--each-ev", options.each_ev, "Print a line for each EV of each QP, at once");
  command.add_flag("--json", options.json, "Print a JSON object for each EV of each QP, at once");
  add_time(command, "-D,--duration", options.duration, "Stop after this time");
}

}  // namespace mrc::cli
