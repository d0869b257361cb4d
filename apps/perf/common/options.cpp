#include "perf/common/options.hpp"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"
#include "common/printable.hpp"
#include "perf/common/perftest_flags.hpp"

namespace mrc::perf {
namespace {

constexpr uint64_t kLargestSize = 1U << 31;
constexpr uint64_t kLargestBuffer = uint64_t{64} << 30;
constexpr uint32_t kLargestSweepSize = 1 << 23;
constexpr uint32_t kLargestModeratedSize = 8192;
constexpr Duration kEndlessRowInterval = 5s;

class OptionParser {
 public:
  explicit OptionParser(Tool tool) : app_(description(tool), name_of(tool)) {
    options_.tool = tool;
    if (tool == Tool::kLatency) {
      size_ = "2";
      options_.iterations = 1000;
      options_.tx_depth = 1;
      options_.inline_size = 220;
    }
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    app_.set_version_flag("-V,--version", MRC_VERSION);
    add_connection();
    add_traffic();
    if (tool == Tool::kBandwidth) add_bandwidth_traffic();
    add_report();
    add_compatibility();
    common_flags_ = app_.get_options().size();
    add_rarer_flags();
    add_refusals();
  }

  std::optional<Options> parse(int argc, const char* const* argv) {
    std::vector<std::string> reversed;
    for (int i = argc - 1; i > 0; --i) reversed.push_back(unabbreviated(argv[i]));
    try {
      app_.parse(reversed);
    } catch (const CLI::Success& done) {
      app_.exit(done);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw Error(EINVAL, "{}; see --help", printable(error.what()));
    }
    check_cores(options_.cores);
    check_cores(options_.pinned_cores, "--pin_cores");
    settle_sizes();
    settle_buffer();
    settle_raw();
    settle_length();
    settle_depths();
    settle_report();
    return options_;
  }

 private:
  static std::string description(Tool tool) {
    return std::string(
               tool == Tool::kBandwidth
                   ? "Measures the bandwidth of RDMA writes over MRC."
                   : "Measures the latency of RDMA writes over MRC: half a round trip, until "
                     "the whole message has arrived.") +
           "\nStart the server with no host, then start the client with the server's host name.";
  }

  template <typename T>
  CLI::Option* number(const char* names, T& value, uint64_t least, uint64_t most,
                      const char* help) {
    const auto store = [=, this, &value](const std::string& text) {
      const auto parsed = config::parse_count(in_decimal(text, is_plain()));
      if (!parsed || *parsed < least || *parsed > most) {
        throw Error(EINVAL, "{}: '{}' is not a whole number from {} to {}", names, printable(text),
                    least, most);
      }
      value = static_cast<T>(*parsed);
    };
    return app_.add_option_function<std::string>(names, store, help)
        ->type_name("N")
        ->default_str(std::to_string(value))
        ->group(group_);
  }
  CLI::Option* flag(const char* names, bool& value, const char* help) {
    return app_.add_flag(names, value, help)->group(group_);
  }
  void rate(const char* names, double& value, const char* type, const char* help) {
    const auto store = [=, &value](const std::string& text) {
      if (!CLI::detail::lexical_cast(text, value) || !std::isfinite(value) || value < 0)
        throw Error(EINVAL, "{}: '{}' is not a rate, such as 12.5", names, printable(text));
    };
    app_.add_option_function<std::string>(names, store, help)->type_name(type)->group(group_);
  }
  template <typename T>
  CLI::Option* option(const char* names, T& value, const char* type, const char* help) {
    return app_.add_option(names, value, help)->type_name(type)->group(group_);
  }

  // Adds a flag of which only one value can work here.
  void only(const char* names, const char* value, const char* reason) {
    const auto check = [=](const std::string& text) {
      if (CLI::detail::to_lower(in_decimal(text, true)) == CLI::detail::to_lower(value)) return;
      throw Error(EINVAL, "{} must be {}, not '{}': {}", names, value, printable(text), reason);
    };
    app_.add_option_function<std::string>(names, check,
                                          fmt::format("It must be {}: {}", value, reason))
        ->type_name("")
        ->group(group_);
  }

  void add_connection() {
    app_.add_option("host", options_.host,
                    "The server's host name or address; leave it out to run as the server");
    group_ = "Connection";
    number("-p,--port", options_.port, 1, 65535, "TCP port where the two ends meet");
    option("--bind_source_ip", options_.bind_address, "ADDRESS",
           "Local address for that TCP socket");
    option("-d,--ib-dev", options_.device, "NAME", "Device (default: mrc0)");
    only("-i,--ib-port", "1", "the device has one verbs port");
    number("-x,--gid-index", options_.gid_index, 0, 3, "GID index; 0 to 3 hold the same address");
    number("-m,--mtu", options_.mtu, 256, 4096,
           "Path MTU; the smaller of the two ends' values is used")
        ->default_str("the port's");
    number("-u,--qp-timeout", options_.qp_timeout, 1, 31, "ACK timeout, 4.096 us * 2^N");
    number("--retry_count", options_.retry_count, 0, 7,
           "Retries before a QP fails, which takes at least 4 s");
    number("--tclass,-T,--tos", options_.traffic_class, 0, 255, "IP traffic class of data");
    number("-L,--hop_limit", options_.hop_limit, 0, 255, "IP hop limit");
    option("--config", options_.config, "FILE", "The device's config file (default: MRC_CONFIG)");
    option("--fault", options_.faults, "SPEC",
           "Inject a fault on this end's ports, as in loss=1%,plane=0; repeatable")
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    option("--pcap", options_.pcap, "FILE", "Record this end's frames in a pcap file");
    option("--cores", options_.cores, "LIST",
           "Run a packet engine on each of these cores, as in 2,4-6; each QP uses one engine");
  }

  void add_traffic() {
    group_ = "Traffic";
    option("-s,--size", size_, "BYTES", "Message size, 0 to 2G; takes K, M and G")
        ->default_str(size_);
    flag("-a,--all", sweep_, "Run every size from 2 bytes to 8 MiB, doubling");
    number("-n,--iters", options_.iterations, 1, uint64_t{1} << 32, "Messages per QP and size");
    option("-D,--duration", duration_, "SECONDS",
           "Run each size for this time, in place of --iters");
    option("-f,--margin", margin_, "SECONDS",
           "Unmeasured time at the start and the end of -D (default: a quarter of -D)");
    number("-t,--tx-depth", options_.tx_depth, 1, 15000, "Writes in flight per QP");
    number("-r,--rx-depth", options_.rx_depth, 1, 16384, "Receives per QP, for immediates");
    number("-I,--inline_size", options_.inline_size, 0, 1024, "Largest message to send inline");
    flag("--write_with_imm", options_.immediates, "Use WRITE_WITH_IMM");
    flag("--data_validation", options_.validate,
         "Give each message its own content, and check every byte");
    flag("--perform_warm_up", options_.warm_up, "Send untimed messages before each size");
    flag("--use_hugepages", options_.hugepages, "Put the buffers in hugepages");
    flag("-e,--events", options_.events, "Sleep on completion events instead of polling");
    flag("--raw", options_.raw,
         "Measure the bare link: the same frames and copies, with no transport protocol");
    number("--idle_qps", options_.idle_qps, 0, 16384, "Extra QPs that connect and never send");
  }

  void add_bandwidth_traffic() {
    number("-q,--qp", options_.qps, 1, 16384, "Number of QPs");
    number("-Q,--cq-mod", options_.cq_moderation, 1, 1024, "Ask for a completion every N writes");
    number("-l,--post_list", options_.post_list, 1, 15000, "Writes per post call");
    number("--cqe_poll", options_.poll_batch, 1, 1024, "Completions per poll");
    flag("-b,--bidirectional", options_.bidirectional, "Both ends send; the report is the sum");
    flag("--reversed", options_.reversed, "Send from the server to the client");
    option("--buffer", buffer_, "BYTES", "Cycle the messages through a buffer of this size");
    add_pacing();
  }

  void add_pacing() {
    flag("--run_infinitely", options_.endless, "Print a row every 5 s, or every -D, until Ctrl-C");
    rate("--rate_limit", options_.rate_limit, "RATE", "Send no faster than this");
    option("--rate_units", options_.rate_units, "",
           "Unit of --rate_limit: M is MiB/s, g is Gb/s (default) and p is messages/s")
        ->check(CLI::IsMember({"M", "g", "p"}));
  }

  void add_report() {
    group_ = "Report";
    flag("--cpu_util", options_.cpu_utilization, "Add this process's CPU use; 100% is one core");
    flag("--out_json", json_, "Also write the results as JSON");
    option("--out_json_file", json_file_, "FILE",
           "The file for the JSON results; implies --out_json")
        ->default_str(json_file_);
    option("--progress", progress_, "TIME",
           "Print the rate and the planes' shares this often, as in 250ms");
    CLI::Option* output = option("--output", options_.output, "", "Print only this figure");
    if (options_.tool == Tool::kLatency) {
      output->check(CLI::IsMember({"latency"}));
      flag("-H,--report-histogram,--report-histogrm", options_.histogram,
           "List the samples, sorted");
      flag("-U,--report-unsorted", options_.unsorted, "List the samples in the order taken");
      return;
    }
    output->check(CLI::IsMember({"bandwidth", "message_rate"}));
    flag("--report_gbits", options_.gigabits, "Report Gb/s (10^9 bits) instead of MiB/s");
    flag("-N,--noPeak", options_.no_peak,
         "Leave out the peak, which is the best rate over 10 ms or more");
    rate("-w,--limit_bw", options_.least_bandwidth, "RATE",
         "Fail below this bandwidth, in the report's unit");
    rate("-y,--limit_msgrate", options_.least_message_rate, "MPPS", "Fail below this message rate");
  }

  void add_compatibility() {
    group_ = "Accepted for compatibility with perftest, with no effect";
    only("-c,--connection", "RC", "MRC's QPs are reliable and connected");
    only("--rate_limit_type", "SW", "the rate limiter is software");
    flag("-F,--CPU-freq", ignored_flag_, "Times never depend on the CPU's frequency");
    group_ = "";
    number("-S,--sl", ignored_, 0, 15, "");
    only("--pkey_index", "0", "the device has one P_Key");
    number("--recv_post_list", ignored_, 1, 16384, "");

    flag("--use_old_post_send,--ipv6,--ipv6-addr,--dont_xchg_versions", ignored_flag_, "");
    if (options_.tool == Tool::kLatency) {
      only("-q,--qp", "1", "latency is measured on one QP");
      number("-Q,--cq-mod", ignored_, 1, 1024, "");
      only("-l,--post_list", "1", "latency is measured with one write at a time");
      flag("--report_gbits,-N,--noPeak", ignored_flag_, "");
    }
  }

  // A new flag belongs here, where it cannot change the meaning of an abbreviation in a script.
  void add_rarer_flags() {
    group_ = "Traffic";
    if (options_.tool == Tool::kLatency) {
      add_pacing();
      number("--latency_gap", options_.latency_gap_us, 0, 60'000'000,
             "Microseconds to wait before each round trip");
    }
    number("--burst_size", options_.burst_size, 0, 1 << 30, "Messages per burst of --rate_limit");
    flag("--disable_pcie_relaxed", options_.strict_order,
         "Register the buffers without relaxed ordering");
    option("--pin_cores", options_.pinned_cores, "LIST", "Run only on these cores, as in 2,4-6");
    option("--wait_destroy", wait_, "SECONDS", "Keep the QPs for this time after the report");
    group_ = "Report";
    flag("--plain", options_.plain,
         "Give stdout and the JSON file exactly perftest's form; MRC_PLAIN=1 does the same");
    if (options_.tool == Tool::kBandwidth)
      flag("--report-both", options_.each_direction, "With -b, also report each direction");
    group_ = "";
    option("--source_ip", options_.bind_address, "", "");
    only("--force-link", "Ethernet", "MRC runs on Ethernet");
    flag(
        "--use_ooo,--no_enhanced_reorder,--disable_dynamic_polling,--disable_numa,"
        "--data_validation_debug,--no_ddp",
        ignored_flag_, "");
    if (options_.tool == Tool::kLatency) number("--cqe_poll", options_.poll_batch, 1, 1024, "");
  }

  void add_refusals() {
    for (const RefusedFlag& refused : refused_flags(options_.tool)) {
      const auto refuse = [refused](const CLI::results_t& /*values*/) -> bool {
        throw Error(EINVAL, "{} is not supported: {}", refused.names, refused.reason);
      };
      // The refusal comes at once, so that no word after the flag is blamed in its place.
      app_.add_option(refused.names, refuse)->expected(0, 1)->trigger_on_parse()->group("");
    }
  }

  // Expands an abbreviated long flag if only one flag starts that way, as perftest does. The rarer
  // flags count only if no common flag fits.
  std::string unabbreviated(const std::string& argument) const {
    const size_t end = std::min(argument.find('='), argument.size());
    if (!argument.starts_with("--") || end == 2) return argument;
    const std::string start = argument.substr(0, end);
    if (app_.get_option_no_throw(start) != nullptr) return argument;
    const std::vector<const CLI::Option*> known = app_.get_options();
    std::vector<std::string> fits;
    for (size_t i = 0; i < known.size() && (i != common_flags_ || fits.empty()); ++i) {
      for (const std::string& name : known[i]->get_lnames()) {
        if (!name.starts_with(start.substr(2))) continue;
        fits.push_back("--" + name);
        break;
      }
    }
    if (fits.size() > 1)
      throw Error(EINVAL, "{} is ambiguous; write {}", start, fmt::join(fits, " or "));
    return fits.empty() ? argument : fits[0] + argument.substr(end);
  }

  bool is_plain() const {
    const char* setting = std::getenv("MRC_PLAIN");
    const std::string value = setting != nullptr ? setting : "";
    if (!value.empty() && value != "0" && value != "1")
      throw Error(EINVAL, "MRC_PLAIN is '{}'; set it to 1 or 0", printable(value));
    return value == "1" || given("--plain");
  }

  bool given(const char* name) const {
    const CLI::Option* known = app_.get_option_no_throw(name);
    return known != nullptr && known->count() > 0;
  }

  Duration time_of(const char* name, const std::string& text) const {
    const auto time = config::parse_duration(text);
    const auto seconds = config::parse_duration(in_decimal(text, is_plain()) + "s");
    if (!time && !seconds)
      throw Error(EINVAL, "{}: '{}' is not a time, such as 10 or 250ms", name, printable(text));
    return time ? *time : *seconds;
  }

  void settle_sizes() {
    const auto size = config::parse_size(in_decimal(size_, is_plain()));
    if (!size || *size > kLargestSize) {
      throw Error(EINVAL, "--size: '{}' is not a size from 0 to 2G, such as 4096 or 64K",
                  printable(size_));
    }
    if (options_.mtu != 0 && !std::has_single_bit(options_.mtu)) {
      throw Error(EINVAL, "--mtu: {} is not one of 256, 512, 1024, 2048 and 4096", options_.mtu);
    }
    options_.sizes = {static_cast<uint32_t>(*size)};
    if (sweep_) options_.sizes.clear();
    for (uint32_t each = 2; sweep_ && each <= kLargestSweepSize; each *= 2)
      options_.sizes.push_back(each);
    if (options_.tool == Tool::kLatency && !options_.immediates &&
        (options_.events || options_.sizes[0] == 0)) {
      throw Error(EINVAL, "{} needs --write_with_imm: nothing else would show that a write came",
                  options_.events ? "--events" : "--size 0");
    }
  }

  void settle_buffer() {
    if (!given("--buffer")) return;
    const auto size = config::parse_size(in_decimal(buffer_, is_plain()));
    const uint64_t least = std::max<uint64_t>(options_.sizes.back(), 64) * options_.qps;
    if (!size || *size < least || *size > kLargestBuffer) {
      throw Error(EINVAL, "--buffer: '{}' is not a size from {}, a message for each QP, to 64G",
                  printable(buffer_), least);
    }
    if (options_.validate)
      throw Error(EINVAL, "--data_validation lays out its own buffers; leave out --buffer");
    options_.buffer_size = *size;
  }

  void settle_raw() {
    if (!options_.raw) return;
    for (const char* name : {"-n", "-b", "-q", "-e", "--write_with_imm", "--data_validation",
                             "--rate_limit", "--latency_gap", "--perform_warm_up"}) {
      if (given(name))
        throw Error(EINVAL, "--raw runs on one QP for a time, with no protocol; leave out {}",
                    name);
    }

    options_.duration = sweep_ ? 1s : 5s;
  }

  void settle_length() {
    if (given("--rate_limit") && options_.rate_limit == 0)
      throw Error(EINVAL, "--rate_limit must be above 0; leave it out for no limit");
    options_.burst_size = std::max(options_.burst_size, 1U);
    if (given("--wait_destroy")) options_.wait_before_exit = time_of("--wait_destroy", wait_);
    if (given("-D")) {
      options_.duration = time_of("--duration", duration_);
      if (!options_.timed()) throw Error(EINVAL, "--duration: '{}' is too short", duration_);
    }
    if (options_.endless) {
      if (sweep_) throw Error(EINVAL, "--run_infinitely takes one size; leave out --all");
      if (!options_.timed()) options_.duration = kEndlessRowInterval;
    } else if (options_.timed()) {
      options_.margin = given("-f") ? time_of("--margin", margin_) : options_.duration / 4;
      if (2 * options_.margin >= options_.duration) {
        throw Error(EINVAL, "--margin: twice {} leaves nothing of --duration {}", margin_,
                    duration_);
      }
    }
  }

  void settle_depths() {
    if (options_.post_list > options_.tx_depth) {
      throw Error(EINVAL, "--post_list {} is more than --tx-depth {}", options_.post_list,
                  options_.tx_depth);
    }
    const bool large = !sweep_ && options_.sizes[0] > kLargestModeratedSize;
    if (!given("-Q") && (large || options_.rate_limit > 0)) options_.cq_moderation = 1;
    options_.cq_moderation = std::min(options_.cq_moderation, options_.tx_depth);
  }

  void settle_report() {
    options_.plain = is_plain();
    // perftest has the column for CPU use only in a timed run.
    if (options_.plain && !options_.timed()) options_.cpu_utilization = false;
    if (json_ || given("--out_json_file")) options_.json_file = json_file_;
    if (given("--progress"))
      options_.progress = std::max<Duration>(time_of("--progress", progress_), 10ms);
  }

  CLI::App app_;
  Options options_;
  std::string group_;
  std::string size_ = "65536";
  std::string buffer_;
  std::string duration_;
  std::string margin_;
  std::string progress_;
  std::string wait_;
  std::string json_file_ = "perftest_out.json";
  bool sweep_ = false;
  bool json_ = false;
  uint32_t ignored_ = 0;
  bool ignored_flag_ = false;
  // This many of the flags, counted from the first, are the common ones.
  size_t common_flags_ = 0;
};

}  // namespace

void check_cores(const std::string& text, const char* flag) {
  if (text.empty()) return;
  const auto cores = config::parse_cores(text);
  if (!cores)
    throw Error(EINVAL, "{}: '{}' is not a list of 1 to {} cores, such as 2,4-6", flag,
                printable(text), config::kMostCores);
  const long count = sysconf(_SC_NPROCESSORS_CONF);
  for (const unsigned core : *cores) {
    if (core >= count)
      throw Error(EINVAL, "{}: there is no core {}; this host has 0 to {}", flag, core, count - 1);
  }
}

void check_json_file(const Options& options) {
  if (!options.json_file) return;
  const char* path = options.json_file->c_str();
  const bool existed = access(path, F_OK) == 0;
  if (existed ? access(path, W_OK) != 0 : !std::ofstream(path)) {
    throw Error(EINVAL, "--out_json_file: cannot write {}: {}", path, errno_text());
  }
  if (!existed) unlink(path);
}

std::optional<Options> parse_options(Tool tool, int argc, const char* const* argv) {
  return OptionParser(tool).parse(argc, argv);
}

}  // namespace mrc::perf
