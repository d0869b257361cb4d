// The text and the JSON of --plain. Scripts cut perftest's output at its spaces and tabs, so every
// line here is laid out as perftest lays it out, however uneven that looks.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "perf/write/report.hpp"

namespace mrc::perf {
namespace {

const char* on_or_off(bool on) { return on ? "ON" : "OFF"; }

// perftest shows the depth of the send queue at the end that starts the traffic, and that of the
// receive queue at the other end.
bool shows_tx_depth(const Options& options) {
  return options.tool == Tool::kLatency ? options.is_client() : options.sends();
}
bool shows_rx_depth(const Options& options) {
  return options.immediates && (options.bidirectional || !shows_tx_depth(options));
}

void print_plain_addresses(const char* whose, const Side& side, const Options& options) {
  for (const uint32_t qpn : std::span(side.queue_pairs.qpns).first(options.qps)) {
    fmt::print(" {} address: LID 0000 QPN {:#06x} PSN {:#06x}", whose, qpn,
               side.queue_pairs.first_psn);
    if (!options.immediates)
      fmt::print(" RKey {:#08x} VAddr {:#016x}", side.target_key, side.target_address);
    fmt::print("\n GID: {:02}\n", fmt::join(side.queue_pairs.address.bytes, ":"));
  }
}

void print_plain_headings(const Options& options) {
  print_rule();
  const bool trailing_space = options.tool == Tool::kLatency && !options.timed();
  fmt::print("{}{}{}\n", headings_of(options), trailing_space ? " " : "",
             options.cpu_utilization ? "    CPU_Util[%]" : "");
}

bool needs_six_decimals(const Options& options, const Figures& row) {
  return options.gigabits && row.at("BW_average") < 0.1;
}

void print_plain_columns(const Options& options, uint32_t size, const Figures& row) {
  const double count = row.at("n_iterations");
  if (options.tool == Tool::kLatency && options.timed()) {
    fmt::print(" {:<7}       {:.0f}            {:<7.2f}        {:<7.2f}", size, count,
               row.at("t_avg"), row.at("tps_average"));
  } else if (options.tool == Tool::kLatency) {
    fmt::print(
        " {:<7} {:.0f}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t       {:<7.2f}     "
        "\t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}",
        size, count, row.at("t_min"), row.at("t_max"), row.at("t_typical"), row.at("t_avg"),
        row.at("t_stdev"), row.at("percentile_99"), row.at("percentile_99.9"));
  } else if (needs_six_decimals(options, row)) {
    fmt::print(" {:<7}    {:.0f}           {:.6f}            {:.6f}            {:.6f}", size, count,
               row.at("BW_peak"), row.at("BW_average"), row.at("MsgRate"));
  } else {
    fmt::print(" {:<7}    {:<10.0f}       {:<7.2f}            {:<7.2f}\t\t     {:.6f}", size, count,
               row.at("BW_peak"), row.at("BW_average"), row.at("MsgRate"));
  }
  if (options.cpu_utilization) fmt::print("\t    {:.2f}", row.at("CPU_util"));
  fmt::print("\n");
}

// No name or value below needs escaping: all are fixed words, numbers, or the name of our device.
std::vector<std::string> plain_test_info(const Session& session) {
  const Options& options = session.options();
  std::vector<std::string> members;
  const auto word = [&](const char* key, const std::string& value) {
    members.push_back(fmt::format(R"("{}": "{}")", key, value));
  };
  const auto number = [&](const char* key, uint32_t value) {
    members.push_back(fmt::format(R"("{}": {})", key, value));
  };
  std::string test = title_of(options);
  std::replace(test.begin(), test.end(), ' ', '_');
  word("test", test);
  const std::string& device = session.endpoint().device_name();
  if (options.events) word("Test with events", fmt::format("Using_{}_comp0", device));
  word("Dual_port", "OFF");
  word("Device", device);
  number("Number_of_qps", options.qps);
  word("Transport_type", "IB");
  word("Connection_type", "RC");
  word("Using_SRQ", "OFF");
  word("PCIe_relax_order", on_or_off(!options.strict_order));
  word("ibv_wr_API", "OFF");
  if (shows_tx_depth(options)) number("TX_depth", options.tx_depth);
  if (options.post_list > 1) number("Post_List", options.post_list);
  if (shows_rx_depth(options)) number("RX_depth", options.rx_depth);
  if (options.tool == Tool::kBandwidth) number("CQ_Moderation", options.cq_moderation);
  number("Mtu", session.mtu());
  word("Link_type", "Ethernet");
  number("GID_index", options.gid_index);
  number("Max_inline_data", options.inline_size);
  for (const char* key : {"rdma_cm_QPs", "Use_ROCm_memory", "Use_MUSA_memory"}) word(key, "OFF");
  word("Data_ex_method", "Ethernet");
  return members;
}

std::vector<std::string> plain_results(const Options& options, const Figures& row) {
  std::vector<std::string> members;
  const auto add = [&](int decimals, std::initializer_list<const char*> keys) {
    for (const char* key : keys)
      members.push_back(fmt::format(R"("{}": {:.{}f})", key, row.at(key), decimals));
  };
  if (!options.output.empty()) {
    const bool timed_latency = options.tool == Tool::kLatency && options.timed();
    return {fmt::format(R"("{}": {:f})", timed_latency ? "t_avg" : output_json_key(options),
                        row.at(output_key(options)))};
  }
  add(0, {"MsgSize", "n_iterations"});
  if (options.tool == Tool::kBandwidth) {
    add(needs_six_decimals(options, row) ? 6 : 2, {"BW_peak", "BW_average"});
    add(6, {"MsgRate"});
  } else if (options.timed()) {
    add(2, {"t_avg", "tps_average"});
  } else {
    add(2, {"t_min", "t_max", "t_typical", "t_avg", "t_stdev", "percentile_99", "percentile_99.9"});
  }
  if (options.cpu_utilization) add(2, {"CPU_util"});
  return members;
}

}  // namespace

void print_plain_waiting() {
  fmt::print("\n{0:*<36}\n* Waiting for client to connect... *\n{0:*<36}\n", "");
}

void print_plain_header(const Session& session) {
  const Options& options = session.options();
  const std::string& device = session.endpoint().device_name();
  print_rule();
  fmt::print("{:20}{}\n", "", title_of(options));
  if (options.events) fmt::print(" Test with events. Using {}_comp0\n", device);
  fmt::print(" Dual-port       : OFF\t\tDevice         : {}\n", device);
  fmt::print(" Number of qps   : {}\t\tTransport type : IB\n", options.qps);
  fmt::print(" Connection type : RC\t\tUsing SRQ      : OFF\n");
  fmt::print(" PCIe relax order: {}\t\tLock-free      : OFF\n", on_or_off(!options.strict_order));
  fmt::print(" ibv_wr* API     : OFF\t\tUsing Enhanced Reorder      : OFF\n");
  if (shows_tx_depth(options)) fmt::print(" TX depth        : {}\n", options.tx_depth);
  if (options.post_list > 1) fmt::print(" Post List       : {}\n", options.post_list);
  if (shows_rx_depth(options)) fmt::print(" RX depth        : {}\n", options.rx_depth);
  if (options.tool == Tool::kBandwidth) {
    fmt::print(" CQ Moderation   : {}\n CQE Poll Batch  : {}\n", options.cq_moderation,
               options.poll_batch);
  }
  fmt::print(" Mtu             : {}[B]\n Link type       : Ethernet\n", session.mtu());
  fmt::print(" GID index       : {}\n", options.gid_index);
  fmt::print(" Max inline data : {}[B]\n", options.inline_size);
  fmt::print(" rdma_cm QPs\t : OFF\n Data ex. method : Ethernet\n");
  print_rule();
  print_plain_addresses("local", session.own(), options);
  print_plain_addresses("remote", session.peer(), options);
  print_plain_headings(options);
}

void print_plain_row(const Options& options, uint32_t size, const RoundResult& result) {
  // The target of plain writes sees nothing of them, so perftest gives it only the last result.
  const bool passive = !options.sends() && !options.immediates;
  if (passive && (options.endless || size != options.sizes.back())) return;
  if (!options.output.empty()) return fmt::print("{:f}\n", result.figures.at(output_key(options)));
  if (!result.samples.empty()) {
    fmt::print("#, usec\n");
    for (size_t i = 0; i < result.samples.size(); ++i)
      fmt::print("{}, {:g}\n", i + 1, result.samples[i]);
    print_plain_headings(options);
  }
  print_plain_columns(options, size, result.figures);
  for (size_t end = 0; end < result.directions.size(); ++end) {
    print_rule();
    fmt::print("\n {} results: \n", end == 0 ? "Local" : "Remote");
    print_plain_headings(options);
    print_plain_columns(options, size, result.directions[end]);
  }
}

std::string plain_json(const Session& session, const Figures& row) {
  return fmt::format("{{\n\"test_info\": {{\n{}\n}},\n\"results\": {{\n{}\n}}\n}}",
                     fmt::join(plain_test_info(session), ",\n"),
                     fmt::join(plain_results(session.options(), row), ",\n"));
}

}  // namespace mrc::perf
