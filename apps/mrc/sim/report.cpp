#include "mrc/sim/report.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>

#include "mrc/shared/chart.hpp"
#include "mrc/shared/html.hpp"

namespace mrc::cli {
namespace {

std::string goodput_chart(std::span<const SimResult> results, bool by_flow) {
  double duration = 0;
  for (const SimResult& result : results)
    duration = std::max(duration, result.at("data_until_us").get<double>());
  const double unit = duration < 2e3 ? 1 : 1e3;
  html::Chart chart({unit == 1 ? "µs" : "ms"}, {"Gb/s of payload"});
  for (const SimResult& result : results) {
    const auto points_of = [&](const SimResult& rates) {
      const double step = result.at("sample_us").get<double>() / unit;
      std::vector<html::Point> points;
      for (const SimResult& rate : rates)
        points.push_back({(static_cast<double>(points.size()) + 0.5) * step, rate});
      return points;
    };
    if (!by_flow) {
      chart.add_line(
          {results.size() > 1 ? transport_of(result) : "all flows", points_of(result.at("gbps"))});
      continue;
    }
    size_t colour = 0;
    for (const SimResult& flow : result.at("flows")) {
      chart.add_line({fmt::format("{} → {}", flow.at("from").dump(), flow.at("to").dump()),
                      points_of(flow.at("gbps")), colour++, &result != results.data()});
    }
  }
  for (const SimResult& fault : results[0].at("faults")) {
    const double at = fault.at("at_us");
    const double until =
        fault.at("until_us").is_null() ? duration : fault.at("until_us").get<double>();
    if (at < duration)
      chart.add_band(fault.at("what"), at / unit, std::min(until, duration) / unit);
  }
  return chart.render();
}

// A flow that never completes keeps the curve below 100%.
std::string completion_chart(std::span<const SimResult> results) {
  html::Chart chart({"µs"}, {"% of flows complete"});
  for (const SimResult& result : results) {
    const std::vector<double> times = completion_times(result);
    const double percent = 100.0 / static_cast<double>(result.at("flows").size());
    std::vector<html::Point> points{{0, 0}};
    for (size_t done = 0; done < times.size(); ++done) {
      for (const size_t count : {done, done + 1})
        points.push_back({times[done], percent * static_cast<double>(count)});
    }
    const std::string name =
        fmt::format("{}: {:.0f}% of the flows complete", transport_of(result), points.back().y);
    if (!times.empty()) chart.add_line({name, points});
  }
  return chart.empty() ? "" : html::heading("Completion times") + chart.render();
}

std::string comparison_table(const SimResult& mrc, const SimResult& roce) {
  const Comparison table = compare(mrc, roce);
  std::vector<html::GridRow> rows;
  for (const auto& [label, ours, theirs] : std::span(table.rows).subspan(1))
    rows.push_back({label, {html::Cell{0, false, ours}, html::Cell{0, false, theirs}}});
  std::string text = html::grid({table.rows[0][1], table.rows[0][2]}, rows);
  for (const std::string& note : table.notes) text += html::paragraph(note);
  return text;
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

std::string page_of(std::span<const SimResult> results) {
  const bool compares = results.size() == 2;
  std::string body;
  for (const SimResult& result : results) {
    body += html::paragraph(
        fmt::format("Simulated: {} on a model of the fabric, in virtual time.",
                    result.contains("roce") ? "a model of RoCEv2" : "the production transport"));
  }
  body += compares ? comparison_table(results[0], results[1]) : html::table(summary_of(results[0]));
  body += html::heading("Throughput") + goodput_chart(results, false);
  if (const SimResult& flows = results[0].at("flows");
      flows.size() > 1 && flows[0].contains("gbps")) {
    body += html::heading(compares ? "Throughput of each flow; RoCEv2 is dashed"
                                   : "Throughput of each flow") +
            goodput_chart(results, true);
  }
  body += completion_chart(results);
  for (const SimResult& result : results) {
    body +=
        html::heading("Load on each link" + (compares ? " under " + transport_of(result) : "")) +
        link_loads(result);
  }
  return html::page(results[0].at("title"), body);
}

}  // namespace mrc::cli
