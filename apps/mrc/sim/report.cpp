#include "mrc/sim/report.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "mrc/shared/chart.hpp"
#include "mrc/shared/html.hpp"

namespace mrc::cli {
namespace {

std::vector<double> completion_times(const SimResult& result) {
  std::vector<double> times;
  for (const SimResult& flow : result.at("flows")) {
    if (!flow.at("completion_us").is_null()) times.push_back(flow.at("completion_us"));
  }
  std::sort(times.begin(), times.end());
  return times;
}

std::string time_text(double microseconds) {
  return microseconds < 1e4 ? fmt::format("{:.1f} µs", microseconds)
                            : fmt::format("{:.2f} ms", microseconds / 1e3);
}

std::string fault_text(const SimResult& fault) {
  const std::string end =
      fault.at("until_us").is_null() ? "" : " until " + time_text(fault.at("until_us"));
  return fmt::format("{} from {}{}", fault.at("what").get<std::string>(),
                     time_text(fault.at("at_us")), end);
}

std::string goodput_chart(const SimResult& result, bool by_flow) {
  const double duration = result.at("duration_us");
  const double unit = duration < 2e3 ? 1 : 1e3;
  html::Chart chart({unit == 1 ? "µs" : "ms"}, {"Gb/s of payload"});
  const auto add = [&](const SimResult& rates, const std::string& name) {
    std::vector<html::Point> points;
    for (const SimResult& rate : rates) {
      points.push_back(
          {(static_cast<double>(points.size()) + 0.5) * result.at("sample_us").get<double>() / unit,
           rate});
    }
    chart.add_line({name, points});
  };
  if (!by_flow) add(result.at("gbps"), "all flows");
  for (const SimResult& flow : result.at("flows")) {
    if (by_flow)
      add(flow.at("gbps"), fmt::format("{} → {}", flow.at("from").dump(), flow.at("to").dump()));
  }
  for (const SimResult& fault : result.at("faults")) {
    const double until =
        fault.at("until_us").is_null() ? duration : fault.at("until_us").get<double>();
    chart.add_band(fault.at("what"), fault.at("at_us").get<double>() / unit,
                   std::min(until, duration) / unit);
  }
  return chart.render();
}

std::string completion_chart(const std::vector<double>& times) {
  html::Chart chart({"µs"}, {"% of flows complete"});
  std::vector<html::Point> points{{0, 0}};
  for (size_t done = 0; done < times.size(); ++done) {
    for (const size_t count : {done, done + 1})
      points.push_back(
          {times[done], 100.0 * static_cast<double>(count) / static_cast<double>(times.size())});
  }
  chart.add_line({"flows", points});
  return chart.render();
}

// Draws a row of cells for each plane, tier and direction, with one cell for each link.
std::string link_loads(const SimResult& result) {
  constexpr std::array kRows{"host → T0", "T0 → T1", "T1 → T2", "T2 → T1", "T1 → T0", "T0 → host"};
  std::map<std::pair<size_t, char>, std::vector<html::Cell>> rows;
  for (const SimResult& link : result.at("links")) {
    const std::string name = link.at("link");
    const auto upper = static_cast<size_t>(name.at(name.find('-') + 2) - '0');
    const auto count = [&](const char* key) { return link.at(key).get<uint64_t>(); };
    rows[{link.at("direction") == "up" ? upper : 5 - upper, name.at(1)}].push_back(
        {link.at("load"), count("lost") + count("dropped") > 0,
         fmt::format("{}: {:.1f}% load, {} marked, {} trimmed, {} dropped, {} lost", name,
                     100 * link.at("load").get<double>(), count("marked"), count("trimmed"),
                     count("dropped"), count("lost"))});
  }
  std::string text =
      "<p>Each cell is one direction of a link that carried frames: darker is busier, up to its "
      "line rate, and "
      "an orange frame marks loss. Point at one for its name and counts.</p>";
  for (const auto& [key, cells] : rows)
    text += html::cell_row(fmt::format("{}, plane {}", kRows.at(key.first), key.second), cells);
  return text;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> summary_of(const SimResult& result) {
  const SimResult& fabric = result.at("fabric");
  const auto count = [&](const char* key) { return result.at("mrc").at(key).get<uint64_t>(); };
  const double duration = result.at("duration_us");
  std::vector<std::pair<std::string, std::string>> lines{
      {"Fabric",
       fmt::format("{} hosts, {} × {:g}G, {}{}, base RTT {}; seed {}", fabric.at("hosts").dump(),
                   fabric.at("planes").dump(), fabric.at("link_gbps").get<double>(),
                   fabric.at("routing").get<std::string>(),
                   fabric.at("spray") ? "" : " with one EV per QP",
                   time_text(fabric.at("base_rtt_us")), result.at("seed").dump())},
      {"Goodput",
       fmt::format("{:.1f} Gb/s in all, over {}",
                   result.at("bytes_checked").get<double>() * 8e-3 / std::max(duration, 1e-3),
                   time_text(duration))}};
  if (const auto times = completion_times(result); !times.empty()) {
    lines.emplace_back("Completion",
                       fmt::format("{} of {} flows: first {}, mean {}, last {}", times.size(),
                                   result.at("flows").size(), time_text(times.front()),
                                   time_text(std::accumulate(times.begin(), times.end(), 0.0) /
                                             static_cast<double>(times.size())),
                                   time_text(times.back())));
  }
  lines.emplace_back(
      "Packets",
      fmt::format("{} sent, {:.2f}% of them resends; {} ECN echoes, {} NACKs, {} timeouts",
                  count("packets_sent"),
                  100.0 * static_cast<double>(count("packets_resent")) /
                      static_cast<double>(std::max<uint64_t>(count("packets_sent"), 1)),
                  count("ecn_echoes"), count("nacks_received"), count("timeouts")));
  lines.emplace_back("EVs",
                     fmt::format("{} suspected, {} retired, {} restored", count("evs_suspected"),
                                 count("evs_retired"), count("evs_restored")));
  for (const SimResult& fault : result.at("faults")) lines.emplace_back("Fault", fault_text(fault));
  lines.emplace_back(
      "Data",
      fmt::format("{} bytes checked, {}; {} QPs failed", result.at("bytes_checked").dump(),
                  result.at("data_is_right") ? "all right" : "SOME WRONG", count("qp_errors")));
  if (const std::string context = result.at("context"); !context.empty())
    lines.emplace_back("Context", context);
  return lines;
}

std::string page_of(const SimResult& result) {
  const SimResult& flows = result.at("flows");
  std::string body =
      "<p>Simulated: the production transport on a model of the fabric, in virtual time.</p>" +
      html::table(summary_of(result));
  body += "<h2>Throughput</h2>" + goodput_chart(result, false);
  if (flows.size() > 1 && flows[0].contains("gbps"))
    body += "<h2>Throughput of each flow</h2>" + goodput_chart(result, true);
  if (const auto times = completion_times(result); !times.empty())
    body += "<h2>Completion times</h2>" + completion_chart(times);
  return html::page(result.at("title"), body + "<h2>Load on each link</h2>" + link_loads(result));
}

}  // namespace mrc::cli
