#include "mrc/report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "mrc/shared/chart.hpp"
#include "mrc/shared/html.hpp"

namespace mrc::cli::report {
namespace {

using Kind = Results::Kind;

// A mesh with more ranks than this gets small cells in place of a table of pairs.
constexpr uint32_t kMostRanksInTable = 16;

std::string three_digits(double value) {
  return value < 100 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

std::string headline_of(const Results& run) {
  if (run.kind == Kind::kMesh) {
    double total = 0;
    for (const MeshPair& pair : run.pairs) total += pair.gbps;
    return fmt::format("{} Gb/s in all", three_digits(total));
  }
  const auto [least, most] = std::minmax_element(
      run.sizes.begin(), run.sizes.end(),
      [](const SizeResult& one, const SizeResult& other) { return one.value < other.value; });
  const SizeResult& best = run.kind == Kind::kLatency ? *least : *most;
  return fmt::format("{}{} {} with {} bytes", run.sizes.size() > 1 ? "at best " : "",
                     three_digits(best.value), run.kind == Kind::kLatency ? "µs" : "Gb/s",
                     html::size_text(best.bytes));
}

std::string list_of_runs(const std::vector<Results>& runs) {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const Results& run : runs) {
    const std::string resent =
        run.resent_percent ? fmt::format("; {:.2f}% resent", *run.resent_percent) : "";
    rows.emplace_back(run.name, fmt::format("{}: {}{}", run.description, headline_of(run), resent));
  }
  return html::heading("Runs") + html::table(rows);
}

std::string findings_of(const Results& run) {
  if (!run.findings) return "";
  return html::heading("Findings in " + run.name) +
         (run.findings->empty() ? html::paragraph("The run found no fault.")
                                : html::alerts(*run.findings));
}

std::string host_map(const Results& run) {
  double most = 1e-9;
  size_t planes = 0;
  for (const MeshHost& host : run.hosts) {
    planes = std::max(planes, host.planes.size());
    for (const MeshPlane& plane : host.planes) most = std::max(most, plane.gbps);
  }
  std::vector<std::string> columns;
  for (size_t plane = 0; plane < planes; ++plane) columns.push_back(fmt::format("Plane {}", plane));
  std::vector<html::GridRow> rows;
  for (const MeshHost& host : run.hosts) {
    html::GridRow& row = rows.emplace_back(html::GridRow{
        fmt::format("Rank {}, {}: {}", host.rank, host.name, three_digits(host.gbps)), {}});
    for (const auto& [state, gbps] : host.planes) {
      const bool faulty = state != "ok";
      row.cells.emplace_back(
          html::Cell{gbps / most, faulty, three_digits(gbps) + (faulty ? ", " + state : "")});
    }
  }
  return html::heading("Hosts and planes in " + run.name) +
         html::paragraph("The figures are Gb/s. Darker is faster, and a frame marks a fault.") +
         html::grid(columns, rows);
}

std::string pair_map(const Results& run) {
  double most = 1e-9;
  uint32_t last_rank = 0;
  for (const MeshPair& pair : run.pairs) {
    most = std::max(most, pair.gbps);
    last_rank = std::max({last_rank, pair.from, pair.to});
  }
  std::string text = html::heading("Pairs in " + run.name);
  if (last_rank >= kMostRanksInTable) {
    std::map<uint32_t, std::vector<html::Cell>> senders;
    for (const auto& [from, to, gbps] : run.pairs) {
      senders[from].push_back(
          {gbps / most, false, fmt::format("to {}: {} Gb/s", to, three_digits(gbps))});
    }
    text += html::paragraph("Darker is faster. Point at a cell for its receiver and its rate.");
    for (const auto& [from, cells] : senders)
      text += html::cell_row(fmt::format("From {}", from), cells);
    return text;
  }
  std::vector<std::string> columns;
  std::vector<html::GridRow> rows;
  for (uint32_t rank = 0; rank <= last_rank; ++rank) {
    columns.push_back(fmt::format("To {}", rank));
    rows.push_back({fmt::format("From {}", rank), {}});
    rows.back().cells.resize(last_rank + 1);
  }
  for (const auto& [from, to, gbps] : run.pairs)
    rows[from].cells[to] = html::Cell{gbps / most, false, three_digits(gbps)};
  return text + html::paragraph("The figures are Gb/s, and darker is faster.") +
         html::grid(columns, rows);
}

std::string size_chart(const std::vector<Results>& runs, Kind kind) {
  html::Chart chart({"Message size in bytes", html::Scale::kBytes},
                    kind == Kind::kLatency
                        ? html::Axis{"µs, half a round trip", html::Scale::kLogarithmic}
                        : html::Axis{"Gb/s of payload"});
  for (size_t index = 0; index < runs.size(); ++index) {
    const Results& run = runs[index];
    if (run.kind != kind) continue;
    html::Line line{.name = run.name, .colour = index, .dotted = true};
    html::Line tail{
        .name = run.name + ", 99th percentile", .colour = index, .dashed = true, .dotted = true};
    for (const SizeResult& size : run.sizes) {
      line.points.push_back({size.bytes, size.value});
      if (size.percentile_99) tail.points.push_back({size.bytes, *size.percentile_99});
    }
    chart.add_line(std::move(line));
    chart.add_line(std::move(tail));
  }
  if (chart.empty()) return "";
  if (kind == Kind::kBandwidth) return html::heading("Bandwidth against size") + chart.render();
  return html::heading("Latency against size") +
         html::paragraph(
             "A solid line is the median, or the mean if the file has no median. A dashed line is "
             "the 99th percentile.") +
         chart.render();
}

// Returns a step for each interval, at the height that `value_of` gives for the interval and its
// length in seconds.
template <typename Value>
std::vector<html::Point> steps_of(const Results& run, Value value_of) {
  std::vector<html::Point> points;
  double begin = 0;
  for (const SeriesInterval& interval : run.series) {
    const double value = value_of(interval, std::max(interval.end_seconds - begin, 1e-9));
    points.insert(points.end(), {{begin, value}, {interval.end_seconds, value}});
    begin = interval.end_seconds;
  }
  return points;
}

std::string share_chart(const Results& run) {
  html::Chart chart({"Seconds"}, {"% of the data packets"});
  for (size_t plane = 0; plane < run.series.front().plane_shares.size(); ++plane) {
    const auto stacked = [plane](const SeriesInterval& interval, double /*seconds*/) {
      const auto first = interval.plane_shares.begin();
      return 100 * std::accumulate(first, first + static_cast<ptrdiff_t>(plane) + 1, 0.0);
    };
    chart.add_line(
        {.name = fmt::format("Plane {}", plane), .points = steps_of(run, stacked), .filled = true});
  }
  return html::heading("Each plane's share in " + run.name) + chart.render();
}

std::string time_charts(const std::vector<Results>& runs) {
  html::Chart goodput({"Seconds"}, {"Gb/s of payload"});
  html::Chart resends({"Seconds"}, {"Packets per second"});
  std::string shares;
  for (size_t index = 0; index < runs.size(); ++index) {
    const Results& run = runs[index];
    // The goodput of a latency test says little, and would crowd the chart.
    if (run.series.empty() || run.kind == Kind::kLatency) continue;
    const auto rate = [](const SeriesInterval& interval, double) { return interval.gbps; };
    goodput.add_line({run.name, steps_of(run, rate), index});
    const auto resent = [](const SeriesInterval& interval, double seconds) {
      return interval.resends / seconds;
    };
    if (run.resent_percent > 0) resends.add_line({run.name, steps_of(run, resent), index});
    shares += share_chart(run);
  }
  return (goodput.empty() ? "" : html::heading("Goodput over time") + goodput.render()) + shares +
         (resends.empty() ? "" : html::heading("Resends over time") + resends.render());
}

}  // namespace

std::string page_of(const std::string& title, const std::vector<Results>& runs) {
  std::string body;
  for (const Results& run : runs) body += findings_of(run);
  body += list_of_runs(runs);
  for (const Results& run : runs) {
    if (!run.hosts.empty()) body += host_map(run);
    if (!run.pairs.empty()) body += pair_map(run);
  }
  return html::page(title, body + size_chart(runs, Kind::kBandwidth) +
                               size_chart(runs, Kind::kLatency) + time_charts(runs));
}

}  // namespace mrc::cli::report
