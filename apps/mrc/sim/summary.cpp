#include "mrc/sim/summary.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <functional>
#include <numeric>

namespace mrc::cli {
namespace {

bool is_roce(const SimResult& result) { return result.contains("roce"); }

uint64_t count(const SimResult& result, const char* key) {
  return result.at(is_roce(result) ? "roce" : "mrc").at(key);
}

std::string counted(uint64_t number, const char* noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string time_text(double microseconds) {
  return microseconds < 1e4 ? fmt::format("{:.1f} µs", microseconds)
                            : fmt::format("{:.2f} ms", microseconds / 1e3);
}

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double data_time(const SimResult& result) {
  return result.at("data_until_us").get<double>() - result.at("data_from_us").get<double>();
}

double goodput(const SimResult& result) {
  return result.at("bytes_checked").get<double>() * 8e-3 / std::max(data_time(result), 1e-3);
}

double resent_percent(const SimResult& result) {
  return 100.0 * static_cast<double>(count(result, "packets_resent")) /
         static_cast<double>(std::max<uint64_t>(count(result, "packets_sent"), 1));
}

std::string ports_text(const SimResult& result) {
  const SimResult& fabric = result.at("fabric");
  return fmt::format("{} × {:g}G", fabric.at("planes").dump(),
                     fabric.at("link_gbps").get<double>());
}

std::string roce_text(const SimResult& result) {
  const SimResult& roce = result.at("roce");
  return fmt::format("{} per flow, {} and {}", counted(roce.at("qps"), "QP"),
                     roce.at("dcqcn") ? "DCQCN" : "no DCQCN", roce.at("pfc") ? "PFC" : "no PFC");
}

std::string fabric_text(const SimResult& result) {
  const SimResult& fabric = result.at("fabric");
  const std::string merged = fabric.contains("merged_planes")
                                 ? fmt::format(" (the capacity of the file's {} planes)",
                                               fabric.at("merged_planes").dump())
                                 : "";
  return fmt::format("{} hosts, {}{}, {}{}, base RTT {}; seed {}", fabric.at("hosts").dump(),
                     ports_text(result), merged, fabric.at("routing").get<std::string>(),
                     is_roce(result)      ? ", RoCEv2 with " + roce_text(result)
                     : fabric.at("spray") ? ""
                                          : " with one EV per QP",
                     time_text(fabric.at("base_rtt_us")), result.at("seed").dump());
}

std::string fault_text(const SimResult& fault) {
  const std::string end =
      fault.at("until_us").is_null() ? "" : " until " + time_text(fault.at("until_us"));
  return fmt::format("{} from {}{}", fault.at("what").get<std::string>(),
                     time_text(fault.at("at_us")), end);
}

std::string paths_text(const SimResult& result) {
  if (is_roce(result)) {
    return fmt::format("one for each QP; routing moved {} to another path",
                       count(result, "paths_moved"));
  }
  return fmt::format("{} suspected, {} retired, {} restored", count(result, "evs_suspected"),
                     count(result, "evs_retired"), count(result, "evs_restored"));
}

std::string pauses_text(const SimResult& result) {
  if (!is_roce(result) || !result.at("roce").at("pfc")) return "none, because there is no PFC";
  return fmt::format("{}; the worst link was paused for {}", count(result, "pauses"),
                     time_text(result.at("roce").at("longest_paused_us")));
}

std::string data_text(const SimResult& result) {
  const bool is_right = result.at("data_is_right");
  return fmt::format("{} bytes {}; {} failed", result.at("bytes_checked").dump(),
                     !is_right         ? "checked, SOME WRONG"
                     : is_roce(result) ? "counted, because this model carries no payload"
                                       : "checked, all right",
                     counted(count(result, "qp_errors"), "QP"));
}

}  // namespace

std::string transport_of(const SimResult& result) { return is_roce(result) ? "RoCEv2" : "MRC"; }

std::vector<double> completion_times(const SimResult& result) {
  std::vector<double> times;
  for (const SimResult& flow : result.at("flows")) {
    if (!flow.at("completion_us").is_null()) times.push_back(flow.at("completion_us"));
  }
  std::ranges::sort(times);
  return times;
}

std::vector<std::string> failures_of(const SimResult& result) {
  std::vector<std::string> failures;
  for (const SimResult& flow : result.at("flows")) {
    if (!flow.contains("failure")) continue;
    failures.push_back(fmt::format("the QP from host {} to host {} failed: {}",
                                   flow.at("from").dump(), flow.at("to").dump(),
                                   flow.at("failure").get<std::string>()));
  }
  return failures;
}

std::vector<std::pair<std::string, std::string>> summary_of(const SimResult& result) {
  std::vector<std::pair<std::string, std::string>> lines{
      {"Fabric", fabric_text(result)},
      {"Goodput",
       fmt::format("{:.1f} Gb/s in all, over {}", goodput(result), time_text(data_time(result)))}};
  if (const auto times = completion_times(result); !times.empty()) {
    lines.emplace_back("Completion",
                       fmt::format("{} of {} flows: first {}, mean {}, last {}", times.size(),
                                   result.at("flows").size(), time_text(times.front()),
                                   time_text(mean(times)), time_text(times.back())));
  }
  lines.emplace_back(
      "Packets",
      fmt::format("{} sent, {:.2f}% of them resends; {} ECN echoes, {} NACKs, {} timeouts",
                  count(result, "packets_sent"), resent_percent(result),
                  count(result, "ecn_echoes"), count(result, "nacks_received"),
                  count(result, "timeouts")));
  lines.emplace_back("EVs", paths_text(result));
  lines.emplace_back("Pauses", pauses_text(result));
  for (const SimResult& fault : result.at("faults"))
    lines.emplace_back("Fault",
                       fault_text(fault) + (fault.at("crossed") ? "" : "; no flow crossed it"));
  if (!result.at("faults").empty()) {
    lines.emplace_back("Stall",
                       fmt::format("after the fault, a flow delivered nothing for up to {}",
                                   time_text(result.at("stall_us"))));
  }
  for (const std::string& failure : failures_of(result)) lines.emplace_back("Failure", failure);
  lines.emplace_back("Data", data_text(result));
  if (const std::string context = result.at("context"); !context.empty())
    lines.emplace_back("Context", context);
  return lines;
}

Comparison compare(const SimResult& mrc, const SimResult& roce) {
  Comparison table;
  const auto add = [&](const char* label, const std::function<std::string(const SimResult&)>& of) {
    table.rows.push_back({label, of(mrc), of(roce)});
  };
  const auto add_time = [&](const char* label, double (*of)(const std::vector<double>&)) {
    add(label, [&](const SimResult& result) {
      const auto times = completion_times(result);
      return times.empty() ? "-" : time_text(of(times));
    });
  };
  add("", transport_of);
  add("Ports of a host", ports_text);
  add("Flows complete", [](const SimResult& of) {
    return fmt::format("{} of {}", completion_times(of).size(), of.at("flows").size());
  });
  add("Flows failed", [](const SimResult& of) { return std::to_string(failures_of(of).size()); });
  add_time("First completion", [](const std::vector<double>& times) { return times.front(); });
  add_time("Mean completion", mean);
  add_time("Last completion", [](const std::vector<double>& times) { return times.back(); });
  add("Goodput", [](const SimResult& of) { return fmt::format("{:.1f} Gb/s", goodput(of)); });
  add("Resends", [](const SimResult& of) { return fmt::format("{:.2f}%", resent_percent(of)); });
  add("Timeouts", [](const SimResult& of) { return std::to_string(count(of, "timeouts")); });
  add("Pauses",
      [](const SimResult& of) { return std::to_string(is_roce(of) ? count(of, "pauses") : 0); });
  add("Stall after a fault", [](const SimResult& of) {
    return of.at("faults").empty() ? "-" : time_text(of.at("stall_us"));
  });

  table.notes.push_back(
      fmt::format("RoCEv2 has the same host bandwidth, bisection and path MTU, as one plane of "
                  "{:g}G. It has {}, "
                  "and routing converges in {}.",
                  roce.at("fabric").at("link_gbps").get<double>(), roce_text(roce),
                  time_text(roce.at("roce").at("convergence_us"))));
  for (const SimResult* result : {&mrc, &roce}) {
    for (const SimResult& fault : result->at("faults")) {
      table.notes.push_back(fmt::format(
          "{}: {}{}.", transport_of(*result), fault_text(fault),
          fault.at("crossed")
              ? ""
              : ", but no flow crossed it, so these figures do not show its cost; try another "
                "--seed, more --qps or more flows"));
    }
    for (const std::string& failure : failures_of(*result))
      table.notes.push_back(fmt::format("{}: {}.", transport_of(*result), failure));
  }
  return table;
}

}  // namespace mrc::cli
