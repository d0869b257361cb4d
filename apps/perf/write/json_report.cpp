// Writes the file of --out_json, with perftest's keys, MRC's counters and the series over time.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "perf/write/report.hpp"

namespace mrc::perf {
namespace {

using Document = nlohmann::ordered_json;

Document test_info(const Session& session) {
  const Options& options = session.options();
  std::string test = title_of(options);
  std::replace(test.begin(), test.end(), ' ', '_');
  Document info{{"test", test},
                {"Dual_port", "OFF"},
                {"Device", session.endpoint().device_name()},
                {"Number_of_qps", options.qps},
                {"Transport_type", "IB"},
                {"Connection_type", "MRC"},
                {"Using_SRQ", "OFF"},
                {"PCIe_relax_order", options.strict_order ? "OFF" : "ON"},
                {"ibv_wr_API", "OFF"},
                {"TX_depth", options.tx_depth},
                {"Mtu", session.mtu()},
                {"Link_type", "Ethernet"},
                {"GID_index", options.gid_index},
                {"Max_inline_data", options.inline_size},
                {"rdma_cm_QPs", "OFF"},
                {"Use_ROCm_memory", "OFF"},
                {"Use_MUSA_memory", "OFF"},
                {"Data_ex_method", "Ethernet"}};
  if (options.post_list > 1) info["Post_List"] = options.post_list;
  if (options.immediates) info["RX_depth"] = options.rx_depth;
  if (options.tool == Tool::kBandwidth) {
    info["CQ_Moderation"] = options.cq_moderation;
    info["BW_unit"] = options.gigabits ? "Gb/sec" : "MiB/sec";
  }
  return info;
}

Document results(const Options& options, const Figures& row) {
  Document object{{"MsgSize", static_cast<uint64_t>(row.at("MsgSize"))},
                  {"n_iterations", static_cast<uint64_t>(row.at("n_iterations"))}};
  for (const auto& [key, value] : row) {
    if (!object.contains(key) && (key != "CPU_util" || options.cpu_utilization))
      object[key] = value;
  }
  if (!options.output.empty()) object[output_json_key(options)] = row.at(output_key(options));
  return object;
}

Document whole_report(const Session& session, const Counters& totals,
                      const std::vector<Figures>& rows, const std::vector<Interval>& series) {
  Document sweep = Document::array();
  for (const Figures& row : rows) sweep.push_back(results(session.options(), row));
  Document intervals = Document::array();
  for (const Interval& interval : series) {
    intervals.push_back({{"end_seconds", interval.end_seconds},
                         {"gbps", interval.gbps},
                         {"resends", interval.packets_resent},
                         {"plane_shares", interval.plane_shares}});
  }
  return {{"test_info", test_info(session)},
          {"results", sweep.back()},
          {"sweep", sweep},
          {"mrc", counters_as_json(totals)},
          {"series", intervals}};
}

}  // namespace

const char* output_json_key(const Options& options) {
  if (options.tool == Tool::kLatency) return "avg_lat";
  return options.output == "bandwidth" ? "bw_avg" : "msgRate_avg";
}

void write_json_file(const Session& session, const Counters& totals,
                     const std::vector<Figures>& rows, const std::vector<Interval>& series) {
  const Options& options = session.options();
  if (!options.json_file) return;
  const std::string text = options.plain ? plain_json(session, rows.back())
                                         : whole_report(session, totals, rows, series).dump(2);
  if (!(std::ofstream(*options.json_file) << text << std::endl)) {
    throw Error(EIO, "cannot write {}: {}", *options.json_file, errno_text());
  }
}

}  // namespace mrc::perf
