// The state that the QPs of one engine share: settings, memory regions, counters, the outbox and
// the controller's policy. A QP reaches the rest of the device only through this object, which
// holds no port and no clock. Each engine has its own EngineShared, guarded by the engine's lock.
//
// An EV (entropy value) is the value in a packet's headers that selects its path through the
// fabric.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "base/time.hpp"
#include "link/directory.hpp"
#include "link/outbox.hpp"
#include "link/policy.hpp"
#include "link/settings.hpp"
#include "path/plane_symptom.hpp"
#include "queues/deferred_work.hpp"
#include "queues/memory_region.hpp"
#include "queues/placement.hpp"

namespace mrc::transport {

class EngineShared : NonMovable {
 public:
  using EvWatcher = std::function<void(const path::EvProfile&, const path::Ev&, bool good)>;
  using PlaneWatcher =
      std::function<void(const wire::IpAddress& peer, path::Plane, const path::PlaneSymptom&)>;

  // `seed` starts `random`. `deferred_capacity` is the number of records in `deferred`. `regions`,
  // `nodes` and `pool` must outlive this object.
  EngineShared(Settings device_settings, const MemoryTable& regions, Directory& nodes,
               wire::FramePool& pool, uint64_t seed,
               size_t deferred_capacity = DeferredPool::kDefaultCapacity,
               Placer placer = Placer::into_memory())
      : settings(std::move(device_settings)),
        memory(regions),
        directory(nodes),
        random(seed),
        outbox(pool, counters, settings.send_burst),
        deferred(deferred_capacity),
        streaming(placer),
        placer_(placer) {
    Random fixed(settings.ev_seed.value_or(0));
    configured_evs_ = generate_evs(settings, settings.planes(), settings.ev_seed ? fixed : random);
  }

  // These members are public because each has an interface of its own. `directory`, the table of
  // remote nodes, is the same object for all engines of a device, and needs the first engine's
  // lock.
  const Settings settings;
  const MemoryTable& memory;
  Directory& directory;
  Random random;
  Counters counters;
  // QPs leave their outgoing frames here.
  Outbox outbox;
  // Responders take records from here for work that must wait for earlier packets.
  DeferredPool deferred;
  // Responders place payloads through this if the region exceeds the caches.
  StreamingPlacer streaming;

  // Returns the EVs that the config file describes. A QP uses these EVs unless the policy has an EV
  // profile with the QP's profile id.
  const EvPlan& configured_evs() const { return configured_evs_; }
  // Returns the highest tier of switches that the paths to `peer` cross. If no Clos topology is
  // configured, the result is always kT0.
  path::Reach reach_of(const wire::IpAddress& peer) const {
    return std::min(
        path::reach_between(path::Location::of(settings.address), path::Location::of(peer)),
        static_cast<path::Reach>(configured_evs_.size() - 1));
  }

  // The policy is the profiles, denials and disabled ports that a controller has set. set_policy()
  // only stores the policy, whereas Engine::set_policy() also applies it to running QPs.
  const Policy& policy() const { return policy_; }
  void set_policy(Policy policy) { policy_ = std::move(policy); }

  // The watcher is called when a QP judges an EV to be bad, or good again. The watcher runs inside
  // the poll loop, so it must not allocate.
  void watch_evs(EvWatcher watcher) { ev_watcher_ = std::move(watcher); }
  void report_ev(const path::EvProfile& profile, const path::Ev& ev, bool good) const {
    if (ev_watcher_) ev_watcher_(profile, ev, good);
  }

  // This watcher is called, inside the poll loop, when a QP finds a new symptom on a plane.
  void watch_planes(PlaneWatcher watcher) { plane_watcher_ = std::move(watcher); }
  void report_plane(const wire::IpAddress& peer, path::Plane plane,
                    const path::PlaneSymptom& symptom) const {
    if (plane_watcher_) plane_watcher_(peer, plane, symptom);
  }

  // The engine records how full its fullest receive ring is, in quarters from 0 to 3. Responders
  // turn the figure into a window penalty, the field of a selective acknowledgement (SACK) that
  // slows the sender down.
  uint8_t receive_backlog() const { return receive_backlog_; }
  void clear_receive_backlog() { receive_backlog_ = 0; }
  void raise_receive_backlog(uint8_t quarters) {
    receive_backlog_ = std::max(receive_backlog_, quarters);
  }

  // Returns the function that copies received payloads into the program's memory.
  const Placer& placer() const { return placer_; }
  // The next payload most likely goes where the last one ended, so the iCRC check of the next
  // packet prefetches that memory. The address is never dereferenced.
  const uint8_t* next_placement_hint() const { return next_placement_hint_; }
  void set_next_placement_hint(const uint8_t* address) { next_placement_hint_ = address; }

 private:
  Placer placer_;
  const uint8_t* next_placement_hint_ = nullptr;
  uint8_t receive_backlog_ = 0;
  EvPlan configured_evs_;
  Policy policy_;
  EvWatcher ev_watcher_;
  PlaneWatcher plane_watcher_;
};

}  // namespace mrc::transport
