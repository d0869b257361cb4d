#include "mrc/report/results.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "base/checked_json.hpp"
#include "base/files.hpp"

namespace mrc::cli::report {
namespace {

using ResultJson = CheckedJson<std::map>;

constexpr size_t kLargestResultFile = 128 << 20;
constexpr size_t kMostPlanesShown = 64;

// perftest's files are not always JSON: before 2024 they had no quotes, and --output leaves a
// stray comma. They always have one `key: value` on a line, in two sections. This returns nothing
// unless the text has that form, and is whole.
std::optional<ResultJson> parse_perftest_lines(const std::string& text) {
  const auto bare = [](const std::string& part) {
    const size_t first = part.find_first_not_of(" \t\r\",");
    if (first == std::string::npos) return std::string();
    return part.substr(first, part.find_last_not_of(" \t\r\",") + 1 - first);
  };
  ResultJson document = ResultJson::object();
  std::string section;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (bare(line) == "}") section.clear();
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string key = bare(line.substr(0, colon));
    const std::string value = bare(line.substr(colon + 1));
    if (section.empty() && (key == "test_info" || key == "results") && value == "{") {
      section = key;
    } else if (section.empty()) {
      return std::nullopt;
    } else {
      const ResultJson number = ResultJson::parse(value, nullptr, false);
      document[section][key] = number.is_number() ? number : ResultJson(value);
    }
  }
  if (!section.empty() || document.size() != 2) return std::nullopt;
  return document;
}

ResultJson parse_results(const std::string& text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error(EINVAL, "it is UTF-16; save it as UTF-8");
  try {
    return ResultJson::parse(text);
  } catch (const ResultJson::parse_error& error) {
    if (auto document = parse_perftest_lines(text)) return std::move(*document);
    throw Error(EINVAL, "it is {}; give a file that --out_json wrote",
                error.byte > text.size() ? "empty or cut short"
                                         : fmt::format("not JSON at byte {}", error.byte));
  }
}

double figure_of(const ResultJson& value, const char* name) {
  if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > 1e18)
    throw Error(EINVAL, "{} is not a number from 0 to 1e18", name);
  return value;
}

double figure_at(const ResultJson& object, const char* key) {
  return figure_of(object.at(key), key);
}

// perftest's file does not name its unit, but the message rate shows whether it is Gb/s or MiB/s.
double gbps_of(const ResultJson& info, const ResultJson& row) {
  const double bandwidth = figure_at(row, "BW_average");
  const double if_mebibytes = bandwidth * 0x1p20 * 8e-9;
  if (info.contains("BW_unit")) return info.at("BW_unit") == "Gb/sec" ? bandwidth : if_mebibytes;
  const double rough = figure_at(row, "MsgRate") * figure_at(row, "MsgSize") * 8e-3;
  return std::abs(bandwidth - rough) < std::abs(if_mebibytes - rough) ? bandwidth : if_mebibytes;
}

void read_sizes(const ResultJson& document, Results& results) {
  const ResultJson& info = document.at("test_info");
  const ResultJson& last = document.at("results");
  if (!last.contains("MsgSize"))
    throw Error(EINVAL, "it has no message size; run the test again without --output");
  results.kind = last.contains("t_avg") ? Results::Kind::kLatency : Results::Kind::kBandwidth;
  const double qps = info.contains("Number_of_qps") ? figure_at(info, "Number_of_qps") : 1;
  results.description =
      fmt::format("{}, {} QP{}", info.at("test").get<std::string>(), qps, qps == 1 ? "" : "s");
  if (info.contains("Mtu")) results.description += fmt::format(", MTU {}", figure_at(info, "Mtu"));

  // --run_infinitely repeats one size, and its rows are averaged.
  std::map<double, std::vector<const ResultJson*>> by_size;
  if (document.contains("sweep")) {
    for (const ResultJson& row : document.at("sweep"))
      by_size[figure_at(row, "MsgSize")].push_back(&row);
  }
  if (by_size.empty()) by_size[figure_at(last, "MsgSize")].push_back(&last);
  for (const auto& [bytes, rows] : by_size) {
    SizeResult& size = results.sizes.emplace_back(SizeResult{bytes, 0, {}});
    for (const ResultJson* row : rows) {
      size.value += (results.kind == Results::Kind::kBandwidth
                         ? gbps_of(info, *row)
                         : figure_at(*row, row->contains("t_typical") ? "t_typical" : "t_avg")) /
                    static_cast<double>(rows.size());
    }
    if (rows.size() == 1 && rows[0]->contains("percentile_99"))
      size.percentile_99 = figure_at(*rows[0], "percentile_99");
  }
}

void read_series(const ResultJson& series, Results& results) {
  for (const ResultJson& each : series) {
    SeriesInterval interval{
        figure_at(each, "end_seconds"), figure_at(each, "gbps"), figure_at(each, "resends"), {}};
    for (const ResultJson& share : each.at("plane_shares"))
      interval.plane_shares.push_back(std::min(figure_of(share, "a plane's share"), 1.0));
    const SeriesInterval* previous = results.series.empty() ? nullptr : &results.series.back();
    if (interval.end_seconds <= (previous != nullptr ? previous->end_seconds : 0))
      throw Error(EINVAL, "the times of its series do not rise");
    if (interval.plane_shares.size() > kMostPlanesShown ||
        (previous != nullptr && interval.plane_shares.size() != previous->plane_shares.size()))
      throw Error(EINVAL, "its series has no constant number of up to {} planes", kMostPlanesShown);
    results.series.push_back(std::move(interval));
  }
}

void read_mesh(const ResultJson& document, Results& results) {
  results.kind = Results::Kind::kMesh;
  results.description = fmt::format("{} among {} ranks", document.at("pattern").get<std::string>(),
                                    figure_at(document, "ranks"));
  for (const ResultJson& pair : document.at("pairs"))
    results.pairs.push_back({pair.at("from"), pair.at("to"), figure_at(pair, "gbps")});
  if (document.contains("findings")) {
    auto& findings = results.findings.emplace();
    for (const ResultJson& finding : document.at("findings"))
      findings.push_back(finding.at("text"));
  }
  if (!document.contains("hosts")) return;
  for (const ResultJson& each : document.at("hosts")) {
    MeshHost& host = results.hosts.emplace_back(
        MeshHost{each.at("rank"), each.at("name"), figure_at(each, "gbps"), {}});
    for (const ResultJson& plane : each.at("planes"))
      host.planes.push_back({plane.at("state"), figure_at(plane, "gbps")});
  }
}

Results results_of(const ResultJson& document) {
  Results results{};
  if (document.contains("pairs")) {
    read_mesh(document, results);
  } else if (document.contains("test_info")) {
    read_sizes(document, results);
  } else if (document.contains("flows")) {
    throw Error(EINVAL, "it is from mrc sim, which draws its own page with --report");
  } else {
    throw Error(EINVAL, "it is not from a perf tool; give a file that --out_json wrote");
  }
  if (document.contains("series")) read_series(document.at("series"), results);
  if (document.contains("mrc")) {
    const ResultJson& totals = document.at("mrc");
    results.resent_percent = 100 * figure_at(totals, "packets_resent") /
                             std::max(figure_at(totals, "packets_sent"), 1.0);
  }
  return results;
}

}  // namespace

Results read_results(const std::string& path) {
  const auto text = contents_of(path, kLargestResultFile);
  if (!text) throw Error(EINVAL, "cannot read {}: {}", path, errno_text());
  if (text->size() > kLargestResultFile)
    throw Error(EINVAL, "{} is larger than the limit of {} MiB", path, kLargestResultFile >> 20);
  try {
    Results results = results_of(parse_results(*text));
    results.name = path;
    return results;
  } catch (const Error& error) {
    throw Error(EINVAL, "cannot use {}: {}", path, error.what());
  } catch (const ResultJson::exception& error) {
    // The library's message begins with its own error number, in brackets.
    const std::string_view message = error.what();
    throw Error(EINVAL, "cannot use {}: {}; give a file that --out_json wrote", path,
                message.substr(message.find(' ') + 1));
  }
}

}  // namespace mrc::cli::report
