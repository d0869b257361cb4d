// The functions of mrc_ext.h that benchmark the bare link: the ports with no protocol on them.
#include <mrc_ext.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "api/mrc/bare_link.hpp"
#include "api/mrc/handles.hpp"

using namespace mrc;
using namespace mrc::api;

namespace {

// Calls `run` with a BareLink to the QP's peer and the engine's Runner, under the engine's lock.
template <typename Run>
void on_bare_link(Qp& qp, void* buffer, size_t length, uint32_t payload, uint64_t start, Run run) {
  runtime::Device& device = qp.request().domain.owner().device();
  runtime::EngineSlot& slot = qp.slot();
  const auto held = device.lock(slot);
  const transport::QpAttributes& attributes = qp.protocol().attributes();
  const wire::IpAddress peer = attributes.peer().address;
  if (device.engines().size() > 1)
    throw Error(EINVAL, "the bare link runs on one engine only; list one core in the config file");
  if (!slot.shared().settings.answers_neighbours())
    throw Error(EINVAL, "the bare link needs the ports themselves; stop `mrc serve` first");
  if (qp.protocol().state() != IBV_QPS_RTS || peer == slot.shared().settings.address) {
    throw Error(EINVAL, "the bare link needs a QP in RTS, connected to another node");
  }
  check_limit("payload", payload, 1, attributes.path_mtu());
  if (buffer == nullptr || length == 0 || length % payload != 0) {
    throw Error(EINVAL, "the buffer of {} bytes is NULL, or is not whole packets of {} bytes",
                length, payload);
  }
  const transport::Directory::Hold node(slot.shared().directory, slot.shared().settings, peer);
  BareLink link(slot.engine(), slot.shared(), node.node(), peer,
                {static_cast<uint8_t*>(buffer), length}, payload, start);
  run(link, slot.runner());
}

// A frame whose echo has not returned within this time counts as lost.
constexpr Duration kLongestRoundTrip = 20ms;

std::optional<Duration> time_round_trip(BareLink& link, runtime::Runner& runner) {
  Instant sent;
  wire::Psn label;
  runner.run_instead([&](Instant now) {
    sent = now;
    label = wire::Psn(static_cast<uint32_t>(now.time_since_epoch().count()));
    link.send(now, 1, label);
  });
  std::optional<Duration> round_trip;
  for (bool waiting = true; waiting && !round_trip;) {
    runner.run_instead([&](Instant now) {
      if (link.listen(now) == label) round_trip = runtime::Runner::now() - sent;
      waiting = now - sent < kLongestRoundTrip;
    });
  }
  return round_trip;
}

}  // namespace

MRC_EXPORT int mrc_ext_run_bare_link(mrc_qp* qp, int send, void* buffer, size_t length,
                                     uint32_t payload, uint32_t microseconds, uint64_t* bytes) {
  return or_minus_one(__func__, [&] {
    uint64_t& moved = required(bytes, "bytes") = 0;
    Qp& connection = object(qp);
    const auto run = [&](BareLink& link, runtime::Runner& runner) {
      runner.poll();
      const Instant end = runtime::Runner::now() + microseconds * 1us;
      for (bool more = true; more;) {
        runner.run_instead([&](Instant now) {
          more = now < end;
          moved += send != 0 ? link.send(now) : link.receive(now);
        });
      }
    };
    // Each call continues in the buffer where the previous call stopped, as a stream of writes
    // would.
    static std::atomic<uint64_t> position = 0;
    on_bare_link(connection, buffer, length, payload, position, run);
    position += moved;
  });
}

MRC_EXPORT int mrc_ext_bounce_bare_link(mrc_qp* qp, void* buffer, uint32_t payload,
                                        uint32_t microseconds, uint32_t* round_trips_ns,
                                        size_t* count) {
  return or_minus_one(__func__, [&] {
    const Instant end = runtime::Runner::now() + microseconds * 1us;
    const auto echo = [&](BareLink& link, runtime::Runner& runner) {
      for (bool more = true; more;) {
        runner.run_instead([&](Instant now) {
          more = now < end;
          if (const auto label = link.listen(now)) link.send(now, 1, *label);
        });
      }
    };
    const auto measure = [&](BareLink& link, runtime::Runner& runner) {
      runner.poll();
      const size_t room = std::exchange(required(count, "count"), 0);
      while (*count < room && runtime::Runner::now() < end) {
        if (const auto time = time_round_trip(link, runner)) {
          round_trips_ns[(*count)++] = std::min<int64_t>(time->count(), UINT32_MAX);
        }
      }
    };
    if (round_trips_ns == nullptr)
      return on_bare_link(object(qp), buffer, payload, payload, 0, echo);
    on_bare_link(object(qp), buffer, payload, payload, 0, measure);
  });
}
