// The output of `mrc stat --prometheus`, in Prometheus's text exposition format.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "common/printable.hpp"
#include "mrc/stat/views.hpp"

namespace mrc::cli {
namespace {

using control::Json;

std::string label(const char* name, const Json& value) {
  std::string text = fmt::format(",{}=\"", name);
  for (const char letter : printable(value.is_string() ? value.get<std::string>()
                                     : value.is_null() ? ""
                                                       : value.dump())) {
    if (letter == '\\' || letter == '"') text += '\\';
    text += letter;
  }
  return text + '"';
}

// Collects samples by metric, because the format requires each metric's samples to be adjacent.
class Metrics {
 public:
  void add(const std::string& name, const std::string& help, const std::string& labels,
           const Json& value) {
    std::string& text = by_name_[name];
    if (text.empty()) {
      text = fmt::format("# HELP mrc_{0} {1}\n# TYPE mrc_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    }
    text += fmt::format("mrc_{}{} {}\n", name, labels.empty() ? "" : "{" + labels.substr(1) + "}",
                        value.dump());
  }

  // Every whole number in the row that is not a label is a counter, unless it is known as a gauge.
  void add_row(const char* prefix, const char* subject, const std::string& labels,
               const Json& row) {
    constexpr std::array<std::string_view, 7> kSkipped{
        "mtu", "plane", "qpn", "profile", "ev_profile", "cc_profile", "speed_mbps"};
    for (const auto& item : row.items()) {
      const std::string& key = item.key();
      if (!item.value().is_number_integer() || std::ranges::count(kSkipped, key) > 0) continue;
      if (key == "rtt_ns") {
        add(fmt::format("{}rtt_seconds", prefix), fmt::format("Round-trip time of {}.", subject),
            labels, item.value().get<double>() / 1e9);
        continue;
      }
      std::string words = key;
      std::ranges::replace(words, '_', ' ');
      const bool is_gauge =
          key == "window_bytes" || key == "packets_outstanding" || key == "evs_used";
      const std::string name = key == "bytes_sent"       ? "sent_bytes"
                               : key == "bytes_received" ? "received_bytes"
                                                         : key;
      add(prefix + name + (is_gauge ? "" : "_total"), fmt::format("Of {}: {}.", subject, words),
          labels, item.value());
    }
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : by_name_) all += lines;
    return all;
  }

 private:
  std::map<std::string, std::string> by_name_;
};

void add_process(Metrics& metrics, const Json& status) {
  const std::string process = label("address", status.at("address")) +
                              label("pid", status.at("pid")) +
                              label("program", status.at("program"));
  metrics.add_row("", "the device", process, status.at("counters"));
  metrics.add("qps", "Queue pairs that exist.", process, status.at("qp_count"));
  for (const auto& item : status.at("drops").items())
    metrics.add("drops_total", "Frames dropped, by cause.", process + label("cause", item.key()),
                item.value());
  for (const Json& plane : status.at("planes")) {
    const std::string labels = process + label("plane", plane.at("plane"));
    metrics.add("plane_up", "Whether the plane has a link and is in service.", labels,
                plane.at("link") == "up" ? 1 : 0);
    metrics.add_row("plane_", "a plane", labels, plane);
  }
  for (const Json& sick : status.value("sick_planes", Json::array())) {
    metrics.add("plane_sick_qps", "Queue pairs that see this symptom on the plane.",
                process + label("plane", sick.at("plane")) + label("symptom", sick.at("symptom")),
                sick.at("qps"));
  }
  for (const Json& qp : status.at("qps"))
    metrics.add_row("qp_", "a QP",
                    process + label("qpn", qp.at("qpn")) + label("peer", qp.at("peer")), qp);
  for (const Json& ev : status.at("evs")) {
    const std::string labels = process + label("ev", ev.at("ev")) +
                               label("profile", ev.at("profile")) + label("via", ev.at("via"));
    metrics.add("ev_state", "1 for the worst state that a QP holds the EV in.",
                labels + label("state", ev.at("state")), 1);
    metrics.add_row("ev_", "an EV", labels, ev);
  }
}

}  // namespace

std::string prometheus_metrics(const std::vector<Json>& statuses) {
  Metrics metrics;
  metrics.add("processes", "Processes that have MRC ports.", "", statuses.size());
  for (const Json& status : statuses) add_process(metrics, status);
  return metrics.text();
}

}  // namespace mrc::cli
