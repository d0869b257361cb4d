// Prints the text report of mrc_write_bw and mrc_write_lat, in perftest's layout.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "perf/write/report.hpp"

namespace mrc::perf {
namespace {

constexpr double kShortRunSeconds = 0.01;

template <typename T>
void print_setting(std::string_view label, const T& value, std::FILE* stream = stdout) {
  fmt::print(stream, " {:<16}: {}\n", label, value);
}

// Returns a function like print_setting(), for the lines that perftest does not have.
auto printer_of_own_lines(const Options& options) {
  return [stream = options.plain ? stderr : stdout](std::string_view label, const auto& value) {
    print_setting(label, value, stream);
  };
}

void print_address(const char* whose, const Side& side) {
  constexpr size_t kMostListed = 8;
  const Endpoint::Remote& qps = side.queue_pairs;
  for (size_t i = 0; i < std::min(qps.qpns.size(), kMostListed); ++i) {
    fmt::print(" {} address: LID 0000 QPN {:#08x} PSN {:#08x} RKey {:#010x} VAddr {:#016x}\n",
               whose, qps.qpns[i], qps.first_psn, side.target_key, side.target_address);
  }
  if (qps.qpns.size() > kMostListed)
    fmt::print(" and {} more QPs\n", qps.qpns.size() - kMostListed);
  fmt::print(" GID: {:02}\n", fmt::join(qps.address.bytes, ":"));
}

void print_fabric(const Session& session) {
  const auto print_line = printer_of_own_lines(session.options());
  const mrc_ext_device_info& info = session.endpoint().info();
  print_line("Addresses",
             fmt::format("{} here, {} there", session.own().queue_pairs.address.to_string(),
                         session.peer().queue_pairs.address.to_string()));
  print_line("Routing", fmt::format("{}, {} EVs", info.routing, info.evs));
  if (info.engines > 1) print_line("Engines", info.engines);
  size_t number = 0;
  for (const mrc_ext_plane_info& plane : session.endpoint().planes()) {
    const std::string_view driver = plane.driver;
    const bool is_shared_memory = driver == "mrc_ring" || driver == "net_memif";
    const std::string speed = plane.speed_mbps != 0
                                  ? fmt::format("{:g} Gb/s", plane.speed_mbps / 1e3)
                              : is_shared_memory ? "shared memory"
                                                 : "unknown";
    print_line(fmt::format("Plane {}", number++),
               fmt::format("{}, driver {}, speed {}, MTU {}{}", plane.device, plane.driver, speed,
                           plane.mtu, plane.link_up != 0 ? "" : ", NO LINK"));
  }
}

std::string columns(const Options& options, uint32_t size, const Figures& row) {
  const double count = row.at("n_iterations");
  if (options.tool == Tool::kBandwidth) {
    const double gigabits = row.at("MsgRate") * size * 8e-3;
    const int decimals = gigabits < 0.1 ? 6 : 2;
    const int width = options.gigabits ? 18 : 19;
    return fmt::format(" {:<10} {:<14.0f} {:<{}.{}f} {:<{}.{}f} {:<13.6f}", size, count,
                       row.at("BW_peak"), width, decimals, row.at("BW_average"), width + 2,
                       decimals, row.at("MsgRate"));
  }
  if (options.timed()) {
    return fmt::format(" {:<13} {:<17.0f} {:<14.2f} {:<11.2f}", size, count, row.at("t_avg"),
                       row.at("tps_average"));
  }
  return fmt::format(
      " {:<6} {:<14.0f} {:<14.2f} {:<12.2f} {:<18.2f} {:<14.2f} {:<15.2f} {:<22.2f} {:<22.2f}",
      size, count, row.at("t_min"), row.at("t_max"), row.at("t_typical"), row.at("t_avg"),
      row.at("t_stdev"), row.at("percentile_99"), row.at("percentile_99.9"));
}

void print_notes(const Options& options, const std::vector<Figures>& rows) {
  const auto print_line = printer_of_own_lines(options);
  if (options.tool == Tool::kLatency) {
    if (!options.timed()) return;
    for (const Figures& row : rows) {
      print_line(
          fmt::format("{:.0f} B [usec]", row.at("MsgSize")),
          fmt::format(
              "min {:.2f}, median {:.2f}, 99% {:.2f}, 99.9% {:.2f}, max {:.2f}, stdev {:.2f}",
              row.at("t_min"), row.at("t_typical"), row.at("percentile_99"),
              row.at("percentile_99.9"), row.at("t_max"), row.at("t_stdev")));
    }
  } else if (const auto count = std::count_if(
                 rows.begin(), rows.end(),
                 [](const Figures& row) { return row.at("seconds") < kShortRunSeconds; });
             count > 0) {
    print_line(
        "Short runs",
        fmt::format("{} under 10 ms, too short to trust or to have a peak; raise -n", count));
  }
}

}  // namespace

void print_rule() { fmt::print("{:-<87}\n", ""); }

std::string title_of(const Options& options) {
  if (options.raw)
    return options.tool == Tool::kBandwidth ? "Bare Link BW Test" : "Bare Link Latency Test";
  return fmt::format("RDMA_Write{} {}{}{} Test", options.immediates ? "_imm" : "",
                     options.bidirectional ? "Bidirectional " : "",
                     options.post_list > 1 ? "Post List " : "",
                     options.tool == Tool::kBandwidth ? "BW" : "Latency");
}

std::string headings_of(const Options& options) {
  if (options.tool == Tool::kBandwidth) {
    return fmt::format(" #bytes     #iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]",
                       options.gigabits ? "Gb/sec" : "MiB/sec");
  }
  if (options.timed()) return " #bytes        #iterations       t_avg[usec]    tps average";
  return " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
         "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]";
}

const char* output_key(const Options& options) {
  if (options.tool == Tool::kLatency) return "t_avg";
  return options.output == "bandwidth" ? "BW_average" : "MsgRate";
}

void print_waiting(const Options& options) {
  if (!options.output.empty()) return;
  if (options.plain) return print_plain_waiting();
  fmt::print("Waiting for a client on TCP port {}\n", options.port);
}

void print_header(const Session& session) {
  const Options& options = session.options();
  if (!options.output.empty()) return;
  if (options.plain) {
    print_fabric(session);
    return print_plain_header(session);
  }
  print_rule();
  fmt::print("{:20}{}\n", "", title_of(options));
  print_setting("Dual-port",
                fmt::format("{:<12} Device         : {}", "OFF", session.endpoint().device_name()));
  print_setting("Number of qps", fmt::format("{:<12} Transport type : IB", options.qps));
  print_setting("Connection type", fmt::format("{:<12} Using SRQ      : OFF", "MRC"));
  print_setting("TX depth", options.tx_depth);
  if (options.post_list > 1) print_setting("Post List", options.post_list);
  if (options.immediates) print_setting("RX depth", options.rx_depth);
  if (options.tool == Tool::kBandwidth) print_setting("CQ Moderation", options.cq_moderation);
  print_setting("Mtu", fmt::format("{}[B]", session.mtu()));
  print_setting("Link type", "Ethernet");
  print_setting("GID index", options.gid_index);
  print_setting("Max inline data", fmt::format("{}[B]", options.inline_size));
  print_setting("rdma_cm QPs", "OFF");
  print_setting("Data ex. method", "Ethernet");
  print_fabric(session);
  print_rule();
  print_address("local", session.own());
  print_address("remote", session.peer());
  print_rule();
  fmt::print("{}{}\n", headings_of(options), options.cpu_utilization ? "    CPU_Util[%]" : "");
}

void print_row(const Options& options, uint32_t size, const RoundResult& result) {
  if (options.plain) return print_plain_row(options, size, result);
  if (!options.output.empty()) return fmt::print("{:f}\n", result.figures.at(output_key(options)));
  if (!result.samples.empty()) fmt::print("#, usec\n");
  for (size_t i = 0; i < result.samples.size(); ++i)
    fmt::print("{}, {:.3f}\n", i + 1, result.samples[i]);
  const auto print_columns = [&](const Figures& row, const char* label) {
    std::string line = columns(options, size, row);
    if (options.cpu_utilization) line += fmt::format("    {:.2f}", row.at("CPU_util"));
    fmt::print("{}{}\n", line.substr(0, line.find_last_not_of(' ') + 1), label);
  };
  print_columns(result.figures, "");
  for (size_t end = 0; end < result.directions.size(); ++end)
    print_columns(result.directions[end], end == 0 ? "  (from here)" : "  (from the peer)");
}

void print_end_of_table(const Options& options) {
  if (options.output.empty()) print_rule();
}

void print_totals(const Session& session, const Counters& totals,
                  const std::vector<Figures>& rows) {
  const auto print_line = printer_of_own_lines(session.options());
  const Options& options = session.options();
  if (!options.output.empty()) return;
  const auto share_of = [&](const char* part, const char* whole) {
    return fmt::format("{} ({:.2f}%)", totals.at(part),
                       100.0 * static_cast<double>(totals.at(part)) /
                           static_cast<double>(std::max<uint64_t>(totals.at(whole), 1)));
  };
  print_line("Data packets", fmt::format("{} from both ends, on {} EVs", totals.at("packets_sent"),
                                         totals.at("evs_used")));
  print_line(
      "Plane shares",
      fmt::format("{:.1f}%",
                  fmt::join(plane_shares(totals, session.endpoint().info().planes, true), "%  ")));
  if (options.raw) {
    print_line("Arrived", share_of("packets_received", "packets_sent"));
  } else {
    print_line("Resent", share_of("packets_resent", "packets_sent"));
    print_line("Out of order", share_of("packets_out_of_order", "packets_received"));
  }
  if (totals.contains("engine1.packets_sent"))
    print_line("Handed over", fmt::format("{} frames", totals.at("frames_handed_over")));
  // Scripts search perftest's stderr too for the word "error".
  if (const std::string nics = describe_nic_counters(totals);
      !options.plain || nics != describe_nic_counters({}))
    print_line("NIC counters", nics);
  std::vector<std::string> drops;
  for (const auto& [name, count] : totals) {
    if (name.starts_with("drop.") && count > 0)
      drops.push_back(fmt::format("{} {}", name.substr(5), count));
  }
  if (!drops.empty()) print_line("Frames dropped", fmt::format("{}", fmt::join(drops, ", ")));
  if (options.validate) {
    const uint64_t bytes = totals.at("bytes_verified");
    print_line("Data validation", bytes > 0 || options.sizes.back() == 0
                                      ? fmt::format("passed, {} bytes", bytes)
                                      : "no message arrived whole in that time; raise -D");
  }
  print_notes(options, rows);
  if (!options.plain) print_rule();
}

}  // namespace mrc::perf
