// The `mrc` command. Each subcommand has a folder of its own, with its flags and its code. The exit
// status is 0 on success, 2 for bad usage or a bad config, and 1 for any other failure.
#include <cstdio>
#include <sstream>
#include <string_view>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "common/output.hpp"
#include "mrc/ctl/ctl.hpp"
#include "mrc/decode/decode.hpp"
#include "mrc/doctor/doctor.hpp"
#include "mrc/help/help.hpp"
#include "mrc/help/plain_formatter.hpp"
#include "mrc/init/init.hpp"
#include "mrc/map/map.hpp"
#include "mrc/plan/plan.hpp"
#include "mrc/report/report.hpp"
#include "mrc/run/run.hpp"
#include "mrc/serve/serve.hpp"
#include "mrc/shared/arguments.hpp"
#include "mrc/sim/sim.hpp"
#include "mrc/stat/stat.hpp"
#include "mrc/switch/switch.hpp"

namespace mrc::cli {
namespace {

int dispatch(int argc, char** argv) {
  CLI::App app("Tools for an MRC device and its fabric.", "mrc");
  use_plain_help(app);
  app.set_version_flag("-V,--version", MRC_VERSION);
  const int ours = end_of_our_arguments(argc, argv);

  app.require_subcommand(0, 1);
  Action chosen;
  add_decode(app, chosen);
  add_run(app, chosen, {argv + ours, argv + argc});
  add_init(app, chosen);
  add_doctor(app, chosen);
  add_serve(app, chosen);
  add_plan(app, chosen);
  add_sim(app, chosen);
  add_switch(app, chosen);
  add_stat(app, chosen);
  add_ctl(app, chosen);
  add_map(app, chosen);
  add_report(app, chosen);
  add_help(app, chosen);

  try {
    app.parse(ours > 2 && std::string_view(argv[ours - 1]) == "--" ? ours - 1 : ours, argv);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text);
    fmt::print("{}", text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    throw Error(EINVAL, "{}; see --help", error.what());
  }
  if (chosen) return chosen();
  throw Error(EINVAL, "name a subcommand; see --help");
}

int run_with_checked_output(int argc, char** argv) {
  reserve_standard_descriptors();
  try {
    const int status = dispatch(argc, argv);
    flush_output();
    return status;
  } catch (const std::system_error& error) {
    // fmt::print() throws this when a write fails, and does not say which file it was.
    if (std::ferror(stdout) == 0) throw;
    throw Error(EIO, "cannot write the output: {}", error.code().message());
  }
}

void complain(const std::exception& error) {
  std::fprintf(stderr, "mrc: %s\n", escape_controls(error.what()).c_str());
}

}  // namespace
}  // namespace mrc::cli

int main(int argc, char** argv) {
  try {
    return mrc::cli::run_with_checked_output(argc, argv);
  } catch (const mrc::Error& error) {
    mrc::cli::complain(error);
    return error.code() == EINVAL ? 2 : 1;
  } catch (const std::exception& error) {
    mrc::cli::complain(error);
    return 1;
  }
}
