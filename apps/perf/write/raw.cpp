// The timed loop of mrc_write_bw --raw, which measures the bare link: the same frames and copies
// with no transport protocol. Nothing holds the sender back, so the reported rate is the
// receiver's.
#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "perf/common/rate_meter.hpp"
#include "perf/common/statistics.hpp"
#include "perf/write/rounds.hpp"

namespace mrc::perf {

Figures measure_bare_link(Session& session, const RoundPlan& round) {
  const bool sends = session.options().sends();
  const uint32_t payload = std::min(round.size, session.mtu());
  if (payload == 0 || round.size % payload != 0) {
    throw PeerError(EINVAL,
                    "--raw sends equal packets; make --size a multiple of {}, or from 1 to that",
                    session.mtu());
  }
  const std::span buffer(sends ? session.source() : session.target(),
                         size_t{round.size} * session.slots(round.size));

  session.begin_round();
  const CpuMeter cpu;
  const Instant start = now();
  const Instant end = start + round.duration;
  RateMeter meter(start, start + round.margin, end - round.margin);
  double moved = 0;
  for (Instant time = start; sends ? time < end : !session.peer_has_figures(); time = now()) {
    const uint64_t bytes = session.endpoint().run_bare_link(sends, buffer, payload, kBareSlice);
    // This slice has taken whatever was waiting in the rings at its start, so no more than the new
    // total can have arrived by then.
    const double before = std::exchange(moved, moved + static_cast<double>(bytes) / round.size);
    meter.add({time, time, moved, before});
    session.progress().add_bytes(bytes);
    session.attend(time);
  }
  meter.add({now(), now(), moved, moved});

  const double messages = meter.delivered();
  const double seconds = to_seconds(meter.elapsed());
  Figures figures{{"n_iterations", std::round(messages)},
                  {"seconds", seconds},
                  {"per_second", messages / seconds},
                  {"peak_per_second", std::max(meter.peak_per_second(), messages / seconds)}};
  if (!sends) {
    while (session.endpoint().run_bare_link(false, buffer, payload, kBareSlice) > 0)
      session.attend(now());
  }
  session.send_figures(figures);
  if (const Figures theirs = session.receive_figures(); sends) figures = theirs;
  figures["CPU_util"] = cpu.percent();
  session.end_round();
  return figures;
}

}  // namespace mrc::perf
