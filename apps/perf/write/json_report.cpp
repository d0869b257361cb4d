// Writes the file of --out_json, with perftest's keys and MRC's counters.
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
                {"PCIe_relax_order", "ON"},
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
  if (!options.output.empty()) {
    const char* key = options.output == "bandwidth" ? "bw_avg"
                      : options.output == "latency" ? "avg_lat"
                                                    : "msgRate_avg";
    object[key] = row.at(output_key(options));
  }
  return object;
}

}  // namespace

void write_json_file(const Session& session, const Counters& totals,
                     const std::vector<Figures>& rows) {
  const Options& options = session.options();
  if (!options.json_file) return;
  Document sweep = Document::array();
  for (const Figures& row : rows) sweep.push_back(results(options, row));
  const Document document{{"test_info", test_info(session)},
                          {"results", sweep.back()},
                          {"sweep", sweep},
                          {"mrc", counters_as_json(totals)}};
  std::ofstream file(*options.json_file);
  if (!(file << document.dump(2) << std::endl)) {
    throw Error(EIO, "cannot write {}: {}", *options.json_file, errno_text());
  }
}

}  // namespace mrc::perf
