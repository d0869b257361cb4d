// The command line of `mrc decode`.
#include "mrc/decode/decode.hpp"
#include "mrc/shared/arguments.hpp"

namespace mrc::cli {

void add_decode(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_action(
      app, "decode", "Print the MRC frames of a capture, one line for each", chosen, decode);
  command
      .add_option(
          "file", options.file,
          "A pcap or pcapng file, which may be compressed with gzip, or - for standard input")
      ->required();
  command.add_flag("--json", options.json, "Print one JSON object per frame, with every field");
  command.add_option("--udp-port", options.dialect.udp_port,
                     "The UDP destination port of MRC, if it is not 4971 or 4791");
  const auto dscp = [&decode_command = command](const char* name, uint8_t& value,
                                                const char* help) {
    decode_command
        .add_option_function<int>(
            name, [&value](int given) { value = static_cast<uint8_t>(given); }, help)
        ->check(CLI::Range(0, 63))
        ->default_str(std::to_string(value));
  };
  dscp("--dscp-trimmed", options.dialect.dscp_trimmed,
       "The DSCP of a packet whose payload a switch has trimmed");
  dscp("--dscp-trimmed-last-hop", options.dialect.dscp_trimmed_last_hop,
       "The DSCP of a packet that was trimmed at the last hop");
}

}  // namespace mrc::cli
