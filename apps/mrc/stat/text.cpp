// The default output of `mrc stat`: a process's totals, then tables of its planes, QPs and EVs.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "common/printable.hpp"
#include "mrc/shared/terminal.hpp"
#include "mrc/stat/views.hpp"

namespace mrc::cli {
namespace {

using control::Json;

struct Column {
  const char* heading;
  const char* key;
  double unit = 0;  // Unless it is 0, the value is divided by this and shown with one decimal.
};

std::string cell_text(const Json& value, double unit = 0) {
  if (value.is_null() || (value.is_string() && value.get<std::string>().empty())) return "-";
  if (value.is_string()) return printable(value.get<std::string>());
  return unit == 0 ? value.dump() : fmt::format("{:.1f}", value.get<double>() / unit);
}

std::string table_of(const Json& rows, const std::vector<Column>& columns, size_t left) {
  if (rows.empty()) return "";
  std::vector<std::vector<std::string>> cells(rows.size() + 1);
  for (const Column& column : columns) {
    cells[0].emplace_back(column.heading);
    for (size_t i = 0; i < rows.size(); ++i)
      cells[i + 1].push_back(cell_text(rows[i].at(column.key), column.unit));
  }
  return "\n" + aligned(cells, left);
}

std::string drops_text(const Json& drops) {
  std::vector<std::string> causes;
  for (const auto& item : drops.items()) {
    if (item.value() != 0) causes.push_back(item.value().dump() + " " + printable(item.key()));
  }
  return causes.empty() ? "none" : fmt::format("{}", fmt::join(causes, ", "));
}

// A process of an earlier release lists no sick planes.
std::string sick_planes_text(const Json& status) {
  std::string text;
  for (const Json& sick : status.value("sick_planes", Json::array())) {
    const auto qps = sick.at("qps").get<uint64_t>();
    text += fmt::format("Plane {} to {} {}.{}\n", cell_text(sick.at("plane")),
                        cell_text(sick.at("peer")), cell_text(sick.at("description")),
                        qps > 1 ? fmt::format(" {} QPs see this.", qps) : "");
  }
  return text;
}

std::string evs_text(const Json& evs, bool every_ev) {
  constexpr size_t kMostInTrouble = 8;
  const auto count = [&](const char* state) {
    return std::ranges::count_if(evs, [&](const Json& ev) { return ev.at("state") == state; });
  };
  std::vector<const Json*> worst_first;
  for (const Json& ev : evs) {
    if (every_ev || ev.at("state") != "good" || ev.at("packets_lost") != 0)
      worst_first.push_back(&ev);
  }
  const size_t in_trouble = worst_first.size();
  if (!every_ev) {
    std::ranges::stable_sort(worst_first, std::greater(), [](const Json* ev) {
      return std::pair(ev->at("state") == "assumed_bad", ev->at("packets_lost").get<uint64_t>());
    });
    worst_first.resize(std::min(in_trouble, kMostInTrouble));
  }
  Json shown = Json::array();
  for (const Json* ev : worst_first) shown.push_back(*ev);
  return fmt::format("\nEVs in use: {} good, {} suspect, {} assumed bad, {} denied{}\n",
                     count("good"), count("suspect"), count("assumed_bad"), count("denied"),
                     in_trouble > shown.size() ? "; --evs lists all" : "") +
         table_of(shown,
                  {{"EV", "ev"},
                   {"via", "via"},
                   {"state", "state"},
                   {"profile", "profile"},
                   {"kpps", "packets_per_second", 1e3},
                   {"RTT us", "rtt_ns", 1e3},
                   {"lost", "packets_lost"},
                   {"trims", "trims"},
                   {"ECN", "ecn_echoes"}},
                  3);
}

}  // namespace

std::string status_text(const Json& status, bool every_ev) {
  const Json& counters = status.at("counters");
  const auto count = [&](const char* key) { return counters.at(key).dump(); };
  std::string text = fmt::format(
      "{} (pid {}) at {}: {} Gb/s out, {} Gb/s in, {} QPs\n"
      "{} packets sent, {} resent; {} trims, {} ECN echoes, {} timeouts, {} QP errors\n"
      "Drops: {}\n",
      cell_text(status.at("program")), cell_text(status.at("pid")), cell_text(status.at("address")),
      cell_text(counters.at("send_gbps"), 1), cell_text(counters.at("receive_gbps"), 1),
      cell_text(status.at("qp_count")), count("packets_sent"), count("packets_resent"),
      count("trims"), count("ecn_echoes"), count("timeouts"), count("qp_errors"),
      drops_text(status.at("drops")));
  text += table_of(status.at("planes"),
                   {{"plane", "plane"},
                    {"driver", "driver"},
                    {"link", "link"},
                    {"Gb/s out", "send_gbps", 1},
                    {"Gb/s in", "receive_gbps", 1},
                    {"avoided", "times_avoided"},
                    {"links lost", "links_lost"},
                    {"NIC missed", "nic_missed"}},
                   3);
  text += sick_planes_text(status);
  Json qps = status.at("qps");
  for (Json& qp : qps) qp["qpn"] = fmt::format("{:#08x}", qp.at("qpn").get<uint32_t>());
  text += table_of(qps,
                   {{"QP", "qpn"},
                    {"state", "state"},
                    {"peer", "peer"},
                    {"Gb/s out", "send_gbps", 1},
                    {"Gb/s in", "receive_gbps", 1},
                    {"RTT us", "rtt_ns", 1e3},
                    {"window KiB", "window_bytes", 1024},
                    {"resent", "packets_resent"},
                    {"trims", "trims"},
                    {"ECN", "ecn_echoes"}},
                   3);
  return text + evs_text(status.at("evs"), every_ev);
}

Json host_totals(const std::vector<Json>& statuses) {
  std::map<std::string, std::vector<const Json*>> by_address;
  for (const Json& status : statuses) by_address[status.at("address")].push_back(&status);
  Json totals = Json::array();
  for (const auto& [address, processes] : by_address) {
    if (processes.size() < 2) continue;
    Json sums = Json::object();
    uint64_t qps = 0;
    for (const Json* status : processes) {
      qps += status->at("qp_count").get<uint64_t>();
      for (const auto& counter : status->at("counters").items()) {
        const std::string& name = counter.key();
        const Json& value = counter.value();
        // All processes use the same EVs, and one that has just started has no rates yet.
        if (name == "evs_used") continue;
        sums[name] =
            value.is_number_unsigned()
                ? Json(sums.value(name, uint64_t{0}) + value.get<uint64_t>())
                : Json(sums.value(name, 0.0) + (value.is_number() ? value.get<double>() : 0));
      }
    }
    totals.push_back({{"address", address},
                      {"processes", processes.size()},
                      {"qp_count", qps},
                      {"counters", sums}});
  }
  return totals;
}

std::string total_text(const Json& total) {
  const Json& counters = total.at("counters");
  return fmt::format(
      "Total of {} processes at {}: {} Gb/s out, {} Gb/s in, {} QPs\n"
      "{} packets sent, {} resent; {} timeouts, {} QP errors\n",
      cell_text(total.at("processes")), cell_text(total.at("address")),
      cell_text(counters.at("send_gbps"), 1), cell_text(counters.at("receive_gbps"), 1),
      cell_text(total.at("qp_count")), cell_text(counters.at("packets_sent")),
      cell_text(counters.at("packets_resent")), cell_text(counters.at("timeouts")),
      cell_text(counters.at("qp_errors")));
}

}  // namespace mrc::cli
