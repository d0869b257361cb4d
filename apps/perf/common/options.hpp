// The options of the perf tools, and the command line of mrc_write_bw and mrc_write_lat. The flags
// follow those of perftest's ib_write_bw and ib_write_lat. mrc_mesh_bw has flags of its own, and
// fills in only the fields that it needs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace mrc::perf {

enum class Tool : uint8_t { kBandwidth, kLatency };

constexpr const char* name_of(Tool tool) {
  return tool == Tool::kBandwidth ? "mrc_write_bw" : "mrc_write_lat";
}

// The command line, checked and with its defaults filled in. options.cpp has each field's flag and
// help.
struct Options {
  Tool tool = Tool::kBandwidth;

  // The client is given the server's host name. On the server this field is empty.
  std::string host;
  // The two ends meet on this TCP port. `bind_address`, unless empty, is the local address for that
  // socket.
  uint16_t port = 18515;
  std::string bind_address;

  // These fields set up the device and the QPs.
  std::string device;
  std::string config;
  std::vector<std::string> faults;
  std::string pcap;
  std::string cores;
  uint32_t gid_index = 0;
  uint32_t mtu = 0;  // 0 means the largest path MTU that the ports allow.
  uint32_t qps = 1;
  // These extra QPs connect but never send.
  uint32_t idle_qps = 0;
  // Each QP keeps up to `tx_depth` writes in flight and, with `immediates`, `rx_depth` receives
  // posted.
  uint32_t tx_depth = 128;
  uint32_t rx_depth = 512;
  uint32_t inline_size = 0;
  // The ACK timeout is 4.096 us times 2 to this power.
  uint32_t qp_timeout = 14;
  uint32_t retry_count = 7;
  uint32_t traffic_class = 0;
  uint32_t hop_limit = 64;
  // The tool sleeps on completion events instead of polling.
  bool events = false;
  bool hugepages = false;
  // The buffers are registered without relaxed ordering.
  bool strict_order = false;
  // If this list is not empty, the process runs only on these cores.
  std::string pinned_cores;
  // The tool keeps its QPs and buffers for this long after its report.
  Duration wait_before_exit{};

  // These fields shape the traffic. The tool measures each message size in turn; sizes are in
  // bytes.
  std::vector<uint32_t> sizes;
  // The messages of all QPs cycle through this many bytes. With 0, each QP sends every message from
  // and to the same place, except with `validate`, which chooses its own layout.
  uint64_t buffer_size = 0;
  uint64_t iterations = 5000;  // This counts messages per QP, and is unused if there is a duration.
  Duration duration{};
  // This much time at each end of the duration is not measured.
  Duration margin{};
  // One write in `cq_moderation` is signalled. One call posts up to `post_list` writes, or polls
  // for up to `poll_batch` completions.
  uint32_t cq_moderation = 100;
  uint32_t post_list = 1;
  uint32_t poll_batch = 16;
  double rate_limit = 0;
  // The unit of `rate_limit` is "g" for Gb/s, "M" for MiB/s or "p" for messages per second.
  std::string rate_units = "g";
  // Under a rate limit, this many messages become due at once.
  uint32_t burst_size = 1;
  // mrc_write_lat waits this many microseconds before each round trip.
  uint32_t latency_gap_us = 0;
  bool bidirectional = false;
  // The server writes to the client, instead of the client to the server.
  bool reversed = false;
  // Every message is a WRITE_WITH_IMM.
  bool immediates = false;
  // Each message has its own content, and the receiver checks every byte.
  bool validate = false;
  bool warm_up = false;
  // The tool repeats the measurement until it is stopped.
  bool endless = false;
  // The tool measures the bare link, with no transport protocol.
  bool raw = false;

  // These fields shape the report.
  // Standard output and the JSON file hold only what perftest's would.
  bool plain = false;
  // With `bidirectional`, the report also shows each direction.
  bool each_direction = false;
  bool gigabits = false;
  bool no_peak = false;
  bool cpu_utilization = false;
  bool histogram = false;
  bool unsorted = false;
  std::string output;  // If this names a figure, the tool prints only that figure.
  std::optional<std::string> json_file;
  // The tool prints a line of progress at this interval.
  std::optional<Duration> progress;
  // The tool fails if a result is below either of these limits. The bandwidth is in Gb/s with
  // `gigabits`, and otherwise in MiB/s. The message rate is in millions a second.
  double least_bandwidth = 0;
  double least_message_rate = 0;

  bool is_client() const { return !host.empty(); }
  bool timed() const { return duration > 0ns; }
  bool sends() const { return tool == Tool::kLatency || bidirectional || is_client() != reversed; }
  bool receives() const { return tool == Tool::kLatency || bidirectional || !sends(); }
  // Returns the interval between messages that --rate_limit asks for, or 0 with no limit.
  double seconds_per_message(uint32_t size) const {
    if (rate_limit <= 0) return 0;
    return (rate_units == "p" ? 1 : size * (rate_units == "M" ? 0x1p-20 : 8e-9)) / rate_limit;
  }
};

// Throws an Error unless the text is empty, or a list of this host's cores. The message names
// `flag`.
void check_cores(const std::string& text, const char* flag = "--cores");
// Throws an Error if the JSON file cannot be written, so that a tool fails before its run.
void check_json_file(const Options& options);

// Returns nothing after printing the help or the version. Throws an Error with EINVAL on bad usage.
std::optional<Options> parse_options(Tool tool, int argc, const char* const* argv);

}  // namespace mrc::perf
