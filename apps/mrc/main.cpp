// The `mrc` command. Each subcommand has a folder of its own, with its flags and its code. The exit
// status is 0 on success, 2 for bad usage or a bad config, and 1 for any other failure.
#include <array>
#include <cstdio>
#include <string_view>

#include "base/error.hpp"
#include "mrc/ctl/ctl.hpp"
#include "mrc/decode/decode.hpp"
#include "mrc/doctor/doctor.hpp"
#include "mrc/init/init.hpp"
#include "mrc/map/map.hpp"
#include "mrc/plan/plan.hpp"
#include "mrc/run/run.hpp"
#include "mrc/shared/arguments.hpp"
#include "mrc/sim/sim.hpp"
#include "mrc/stat/stat.hpp"
#include "mrc/switch/switch.hpp"

namespace mrc::cli {
namespace {

int dispatch(int argc, char** argv) {
  CLI::App app("Tools for an MRC device and its fabric.", "mrc");
  app.set_version_flag("-V,--version", MRC_VERSION);
  const int ours = end_of_our_arguments(argc, argv);

  // If the command line names several subcommands, only the first action in this array runs.
  std::array<Action, 8> actions;
  auto& [on_device, on_decode, on_init, on_doctor, on_plan, on_sim, on_switch, on_run] = actions;
  add_decode(app, on_decode);
  add_run(app, on_run, {argv + ours, argv + argc});
  add_init(app, on_init);
  add_doctor(app, on_doctor);
  add_plan(app, on_plan);
  add_sim(app, on_sim);
  add_switch(app, on_switch);
  add_stat(app, on_device);
  add_ctl(app, on_device);
  add_map(app, on_device);

  try {
    app.parse(ours > 2 && std::string_view(argv[ours - 1]) == "--" ? ours - 1 : ours, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw Error(EINVAL, "{}; see --help", error.what());
  }
  for (const Action& action : actions) {
    if (action) return action();
  }
  throw Error(EINVAL, "name a subcommand; see --help");
}

}  // namespace
}  // namespace mrc::cli

int main(int argc, char** argv) {
  try {
    return mrc::cli::dispatch(argc, argv);
  } catch (const mrc::Error& error) {
    std::fprintf(stderr, "mrc: %s\n", error.what());
    return error.code() == EINVAL ? 2 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mrc: %s\n", error.what());
    return 1;
  }
}
