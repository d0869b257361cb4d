#include "perf/common/perftest_flags.hpp"

#include <array>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <sstream>

namespace mrc::perf {
namespace {

// Flags that are refused for one reason. If `tool` is set, the other tool takes them.
struct Refusal {
  const char* flags;
  const char* reason;
  std::optional<Tool> tool{};
};

constexpr std::array kRefusals{
    Refusal{"-R,--rdma_cm -z,--comm_rdma_cm --com_rdma_cm",
            "MRC has no rdma_cm; the two ends meet over TCP"},
    Refusal{"-O,--dualport --report-per-port",
            "the device has one verbs port, which sprays over all planes"},
    Refusal{"-C,--report-cycles", "times come from the system clock, not from cycles"},
    Refusal{"-W,--report-counters",
            "the device has no counters in sysfs; mrc stat and --out_json show its counters"},
    Refusal{"--use_cuda --use_cuda_bus_id --use_cuda_dmabuf --use_cuda_pcie_mapping "
            "--use_data_direct --cuda_mem_type --use_musa --use_musa_bus_id --use_musa_dmabuf "
            "--use_musa_pcie_mapping --use_rocm --use_rocm_dmabuf --use_neuron --use_neuron_dmabuf "
            "--use_hl --use_mlu --use_mlu_dmabuf --use_opencl --opencl_platform_id "
            "--use_ib_dm_dmabuf --gpu_touch --mmap --mmap-offset",
            "the buffers are always in anonymous host memory"},
    Refusal{"--mr_per_qp", "all QPs share one region, and the device has no key cache to test"},
    Refusal{"--use-null-mr", "the device has no null region; every byte is placed"},
    Refusal{"--odp", "no region is pinned, so there is no separate mode for on-demand paging"},
    Refusal{"--payload_file_path", "the payload is zeros, or the pattern of --data_validation"},
    Refusal{"--use-srq", "an MRC QP has no shared receive queue"},
    Refusal{"--no_lock", "there are no thread domains"},
    Refusal{"-X,--vector", "the device has one completion vector"},
    Refusal{"--numa_node", "the tool does not choose a NUMA node; start it under numactl"},
    Refusal{"--flow_label", "MRC sets each packet's flow label itself, to choose the path"},
    Refusal{"--dlid", "Ethernet has no LIDs"},
    Refusal{"--typical_pkt_size", "it needs a NIC's packet pacing; --rate_limit paces in software"},
    Refusal{"--congest_type", "the key `congestion` of the config file chooses the algorithm"},
    Refusal{"-o,--outs -A,--atomic_type -g,--mcg -M,--MGID --send_with_imm --reply_every",
            "it belongs to the tests of SEND, READ or atomics, and this tool only writes"},
    Refusal{"--log_dci_streams --log_active_dci_streams --connectionless --unsolicited_write",
            "it belongs to DC or SRD QPs, and these QPs are MRC's"},
    Refusal{"--aes_xts --encrypt_on_tx --sig_before --aes_block_size --data_enc_keys_number "
            "--kek_path --credentials_path --data_enc_key_app_path --sig_offload",
            "the device has no encryption or signature offload"},
    Refusal{"--tph_mem --cpu_id --ph", "a CPU core places the data, so PCIe hints do not apply"},
    Refusal{"-B,--source_mac -E,--dest_mac -J,--dest_ip -j -K,--dest_port -k,--source_port "
            "-Y,--ethertype -Z,--server -P,--client -v,--mac_fwd -G,--use_rss --remote_mac "
            "--local_mac --remote_ip --local_ip --remote_port --local_port --tcp --raw_ipv6 "
            "--promiscuous --sniffer --raw_mcast --flows --flows_burst --vlan_en --vlan_pcp",
            "it belongs to the raw Ethernet tests; the config file sets addresses and VLANs"},
    Refusal{"-H,--report-histogram,--report-histogrm -U,--report-unsorted --latency_gap",
            "only mrc_write_lat takes it", Tool::kBandwidth},
    Refusal{"-b,--bidirectional --reversed --report-both --buffer -w,--limit_bw -y,--limit_msgrate",
            "only mrc_write_bw takes it", Tool::kLatency},
};

}  // namespace

std::vector<RefusedFlag> refused_flags(Tool tool) {
  std::vector<RefusedFlag> flags;
  for (const Refusal& refusal : kRefusals) {
    if (refusal.tool.value_or(tool) != tool) continue;
    std::istringstream list(refusal.flags);
    for (std::string names; list >> names;) flags.push_back({names, refusal.reason});
  }
  return flags;
}

std::string in_decimal(const std::string& text, bool octal) {
  const char* digits = text.c_str() + (text.starts_with('+') ? 1 : 0);
  const bool hexadecimal = digits[0] == '0' && std::tolower(digits[1]) == 'x';
  if (!hexadecimal && !(octal && digits[0] == '0')) return digits;
  char* rest = nullptr;
  const uint64_t value = std::strtoull(digits, &rest, 0);
  // Neither "09" nor "0.5" is an octal number.
  return std::isdigit(*rest) != 0 || *rest == '.' ? digits : std::to_string(value) + rest;
}

}  // namespace mrc::perf
