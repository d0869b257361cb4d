#include <CLI/CLI.hpp>

#include <cstdio>

#include "base/error.hpp"
#include "mrc/commands.hpp"

namespace mrc::cli {
namespace {

CLI::App* add_decode(CLI::App& app, DecodeOptions& options) {
  CLI::App* command =
      app.add_subcommand("decode", "Print the MRC frames of a capture, a line each");
  command->add_option("file", options.file, "A pcap or pcapng file, or - for standard input")
      ->required();
  command->add_flag("--json", options.json, "One JSON object per frame, with every field");
  command->add_option("--udp-port", options.dialect.udp_port,
                      "The fabric's port, if not 4971 or 4791");
  const auto dscp = [&](const char* name, uint8_t& value, const char* help) {
    command
        ->add_option_function<int>(
            name, [&value](int given) { value = static_cast<uint8_t>(given); }, help)
        ->check(CLI::Range(0, 63))
        ->default_str(std::to_string(value));
  };
  dscp("--dscp-trimmed", options.dialect.dscp_trimmed, "The DSCP of a trimmed packet");
  dscp("--dscp-trimmed-last-hop", options.dialect.dscp_trimmed_last_hop,
       "And of one trimmed at the last hop");
  return command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tools for an MRC device and its fabric.", "mrc");
  app.set_version_flag("-V,--version", MRC_VERSION);
  DecodeOptions decode_options;
  const CLI::App* decode_command = add_decode(app, decode_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw Error(EINVAL, "{}; see --help", error.what());
  }
  if (decode_command->parsed()) return decode(decode_options);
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
