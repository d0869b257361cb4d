#include "mrc/stat/stat.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "common/output.hpp"
#include "common/stop_signal.hpp"
#include "control/client/controller.hpp"
#include "mrc/shared/other_devices.hpp"
#include "mrc/shared/terminal.hpp"
#include "mrc/stat/views.hpp"

namespace mrc::cli {
namespace {

using control::Json;
using Statuses = std::vector<Json>;

Statuses take_statuses(const StatOptions& options, const std::optional<std::string>& device) {
  const Json request{{"do", "status"}, {"most_qps", options.most_qps}};
  Statuses statuses;
  try {
    statuses = control::ask_owners(device, request, options.process);
  } catch (const Error& error) {
    if (!options.watch) throw;
    fmt::print(stderr, "mrc: {}\n", escape_controls(error.what()));
  }
  if (device && !options.names_device && !config_file_is_named())
    std::ranges::move(ask_other_devices(*device, request), std::back_inserter(statuses));
  std::ranges::sort(statuses, {}, [](const Json& status) { return status.at("pid").get<int>(); });
  return statuses;
}

// Adds rates to a row, from the change in its counters since `before`. A new row gets null rates.
void add_row_rates(Json& row, const Json* before, double seconds) {
  const auto add = [&](const char* name, const char* counter, double unit) {
    if (!row.contains(counter)) return;
    const bool is_known = before != nullptr && before->at(counter) <= row.at(counter);
    row[name] = is_known
                    ? Json((row.at(counter).get<double>() - before->at(counter).get<double>()) *
                           unit / seconds)
                    : Json();
  };
  add("send_gbps", "bytes_sent", 8e-9);
  add("receive_gbps", "bytes_received", 8e-9);
  add("packets_per_second", "packets_sent", 1);
}

void add_rates(Json& status, const Statuses& earlier) {
  const auto found = std::ranges::find_if(
      earlier, [&](const Json& each) { return each.at("pid") == status.at("pid"); });
  const bool is_new = found == earlier.end();
  const double seconds =
      is_new ? 0 : (status.at("time_ns").get<double>() - found->at("time_ns").get<double>()) / 1e9;
  add_row_rates(status.at("counters"), is_new ? nullptr : &found->at("counters"), seconds);
  const auto key_of = [](const Json& row) {
    return Json::array({row.value("qpn", Json()), row.value("plane", Json()),
                        row.value("ev", Json()), row.value("profile", Json())})
        .dump();
  };
  for (const char* table : {"planes", "qps", "evs"}) {
    std::map<std::string, const Json*> before;
    for (size_t i = 0; !is_new && i < found->at(table).size(); ++i)
      before[key_of(found->at(table)[i])] = &found->at(table)[i];
    for (Json& row : status.at(table)) add_row_rates(row, before[key_of(row)], seconds);
  }
}

std::string nobody_there(const StatOptions& options, const std::optional<std::string>& device) {
  if (options.process)
    return fmt::format("process {} has no MRC ports, or is another user's", *options.process);
  if (!device) return "no process of this user's has MRC ports";
  return fmt::format("no process of this user's has the ports of {}; --all looks on every device",
                     *device);
}

std::string status_page(const Statuses& statuses, const StatOptions& options) {
  if (options.prometheus) return prometheus_metrics(statuses);
  const Json totals = host_totals(statuses);
  if (options.json) return control::text_of({{"processes", statuses}, {"totals", totals}}) + "\n";
  std::string page;
  for (const Json& status : statuses)
    page += (page.empty() ? "" : "\n") + status_text(status, options.evs);
  for (const Json& total : totals) page += "\n" + total_text(total);
  return page;
}

}  // namespace

int show_status(const StatOptions& options) {
  catch_stop_signals();
  const bool anywhere = options.all_devices || options.process;
  const auto device = anywhere ? std::nullopt : std::optional(control::Target::current().name());
  Statuses statuses = take_statuses(options, device);
  std::optional<LiveView> view;
  if (options.watch && !options.json && !options.prometheus && options.output.empty())
    view.emplace();
  const auto show = [&] {
    // Even the names of the counters come from other processes.
    std::string page = escape_controls_in_lines(status_page(statuses, options));
    if (page.empty() && !options.prometheus) page = nobody_there(options, device) + "\n";
    if (view) return view->show(page);
    if (!options.output.empty()) return replace_output_file(options.output, page);
    fmt::print("{}", page);
    flush_output();
  };

  // Prometheus works out its own rates, so its output need not wait for a second sample.
  if (options.prometheus) show();
  if (options.prometheus && !options.watch) return 0;
  do {
    if (statuses.empty() && !options.watch) throw Error(ESRCH, "{}", nobody_there(options, device));
    if (!sleep_unless_stopped(options.interval)) break;
    const Statuses earlier = std::exchange(statuses, take_statuses(options, device));
    for (Json& status : statuses) add_rates(status, earlier);
    show();
  } while (options.watch);
  return 0;
}

}  // namespace mrc::cli
