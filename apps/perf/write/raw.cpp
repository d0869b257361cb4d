// The timed loop of mrc_write_bw --raw, which measures the bare link: the same frames and copies
// with no transport protocol. Nothing holds the sender back, so the reported rate is the
// receiver's.
#include <algorithm>
#include <span>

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
  // This meter counts packets, not messages.
  RateMeter meter(start, start + round.margin, end - round.margin);
  for (Instant time = start; sends ? time < end : !session.peer_has_figures(); time = now()) {
    const uint64_t bytes = session.endpoint().run_bare_link(sends, buffer, payload, kBareSlice);
    if (bytes > 0) meter.add(now(), bytes / payload);
    session.progress().add_bytes(bytes);
    session.attend(time);
  }

  const double messages_per_packet = static_cast<double>(payload) / round.size;
  const double messages = static_cast<double>(meter.messages()) * messages_per_packet;
  const double seconds = std::max(to_seconds(meter.elapsed()), 1e-9);
  Figures figures{{"n_iterations", messages},
                  {"seconds", seconds},
                  {"per_second", messages / seconds},
                  {"peak_per_second",
                   std::max(meter.peak_per_second() * messages_per_packet, messages / seconds)}};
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
