// The course of mrc_write_bw and mrc_write_lat: meet the peer, run each size, and report.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>
#include <vector>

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

void measure(Session& session) {
  const Options& options = session.options();
  print_header(session);
  std::vector<Figures> rows;
  for (bool warm = !options.warm_up;; warm = true) {
    for (const uint32_t size : options.sizes) {
      // The warm-up sends about 64 MiB, in 1 to 256 messages on each QP.
      if (!warm)
        run_round(session,
                  {size, std::clamp((64U << 20) / (size + 1) / options.qps, 1U, 256U), {}, {}});
      RoundResult result =
          run_round(session, {size, options.iterations, options.duration, options.margin});
      print_row(options, size, result);
      result.figures["MsgSize"] = size;
      if (rows.size() == kMostRowsKept) rows.erase(rows.begin());
      rows.push_back(std::move(result.figures));
    }
    const Counters totals = session.exchange_totals();
    if (!options.endless) print_totals(session, totals, rows);
    write_json_file(session, totals, rows);
    if (!options.endless) return check_limits(options, rows);
  }
}

void run(const Options& options) {
  check_json_file(options);
  UniqueFd listener =
      options.is_client() ? UniqueFd() : listen_on(options.bind_address, options.port);
  Endpoint endpoint(options);
  if (listener && options.output.empty())
    fmt::print("Waiting for a client on TCP port {}\n", options.port);
  ControlChannel control(listener ? accept_one(listener)
                                  : connect_to(options.host, options.port, options.bind_address),
                         options.is_client() ? "server" : "client");
  listener = UniqueFd();
  try {
    Session session(options, endpoint, control);
    measure(session);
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
