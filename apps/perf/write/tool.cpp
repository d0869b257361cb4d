// The course of mrc_write_bw and mrc_write_lat: meet the peer, run each size, and report.
#include <nlohmann/json.hpp>
#include <sched.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/units.hpp"
#include "common/stop_signal.hpp"
#include "perf/common/program.hpp"
#include "perf/common/tcp.hpp"
#include "perf/write/report.hpp"

namespace mrc::perf {
namespace {

constexpr size_t kMostRowsKept = 10000;  // --run_infinitely keeps only this many rows.

RoundResult run_round(Session& session, const RoundPlan& round) {
  return session.options().tool == Tool::kBandwidth ? run_bandwidth(session, round)
                                                    : run_latency(session, round);
}

void check_limits(const Options& options, const std::vector<Figures>& rows) {
  if (options.tool != Tool::kBandwidth) return;
  for (const Figures& row : rows) {
    if (row.at("BW_average") < options.least_bandwidth) {
      throw PeerError(EIO, "the bandwidth, {:.2f}, is below --limit_bw {}", row.at("BW_average"),
                      options.least_bandwidth);
    }
    if (row.at("MsgRate") < options.least_message_rate) {
      throw PeerError(EIO, "the message rate, {:.6f}, is below --limit_msgrate {}",
                      row.at("MsgRate"), options.least_message_rate);
    }
  }
}

// Runs each size once, and adds its results to `rows`.
void run_sizes(Session& session, bool warms_up, std::vector<Figures>& rows) {
  const Options& options = session.options();
  for (const uint32_t size : options.sizes) {
    // The warm-up sends about 64 MiB, in 1 to 256 messages on each QP.
    if (warms_up)
      run_round(session,
                {size, std::clamp((64U << 20) / (size + 1) / options.qps, 1U, 256U), {}, {}});
    RoundResult result =
        run_round(session, {size, options.iterations, options.duration, options.margin});
    print_row(options, size, result);
    result.figures["MsgSize"] = size;
    if (rows.size() == kMostRowsKept) rows.erase(rows.begin());
    rows.push_back(std::move(result.figures));
  }
}

void measure(Session& session, ControlChannel& control) {
  const Options& options = session.options();
  print_header(session);
  std::vector<Figures> rows;
  Counters totals;
  try {
    do {
      run_sizes(session, options.warm_up && rows.empty(), rows);
      totals = session.exchange_totals();
      write_json_file(session, totals, rows, session.exchange_series());
    } while (options.endless);
  } catch (const Error& error) {
    // A stop signal at either end is the proper end of --run_infinitely.
    if (!options.endless || error.code() != EINTR) throw;
    session.progress().erase();
    control.tell_failure(error);
    fmt::print(stderr, "{}: {}\n", name_of(options.tool), error.what());
  }
  print_end_of_table(options);
  if (!options.endless) print_totals(session, totals, rows);
  sleep_unless_stopped(options.wait_before_exit);
  check_limits(options, rows);
}

void pin_to_cores(const std::string& list) {
  cpu_set_t set{};
  for (const unsigned core : config::parse_cores(list).value_or(std::vector<unsigned>()))
    CPU_SET(core, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0)
    throw Error(EINVAL, "--pin_cores: this process may not run on any of the cores {}", list);
}

void run(const Options& options) {
  check_json_file(options);
  if (!options.pinned_cores.empty()) pin_to_cores(options.pinned_cores);
  UniqueFd listener =
      options.is_client() ? UniqueFd() : listen_on(options.bind_address, options.port);
  Endpoint endpoint(options);
  if (listener) print_waiting(options);
  ControlChannel control(listener ? accept_one(listener)
                                  : connect_to(options.host, options.port, options.bind_address),
                         options.is_client() ? "server" : "client");
  listener = UniqueFd();
  try {
    Session session(options, endpoint, control);
    measure(session, control);
  } catch (const PeerError&) {
    throw;
  } catch (const Error& error) {
    control.tell_failure(error);
    throw;
  } catch (const Json::exception&) {
    control.refuse_stranger();
  } catch (const std::out_of_range&) {
    control.refuse_stranger();  // The peer's figures or totals lack a key.
  }
}

}  // namespace

int run_tool(Tool tool, int argc, const char* const* argv) noexcept {
  return run_program(name_of(tool), [=] {
    if (const auto options = parse_options(tool, argc, argv)) run(*options);
  });
}

}  // namespace mrc::perf
