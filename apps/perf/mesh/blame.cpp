#include "perf/mesh/blame.hpp"

#include <algorithm>
#include <map>

namespace mrc::perf::mesh {

std::vector<Blame> assign_blame(std::span<const TestedPath> paths,
                                const std::set<uint32_t>& known) {
  std::set<uint32_t> sound_senders;
  std::set<uint32_t> sound_receivers;
  std::vector<size_t> unexplained;
  for (size_t index = 0; index < paths.size(); ++index) {
    const auto [from, to, faulty] = paths[index];
    if (!faulty) {
      sound_senders.insert(from);
      sound_receivers.insert(to);
    } else if (!known.contains(from) && !known.contains(to)) {
      unexplained.push_back(index);
    }
  }

  std::map<uint32_t, Blame> blames;
  const auto blame = [&](uint32_t rank, Blame::Kind kind, size_t index) {
    blames.try_emplace(rank, Blame{rank, kind, index});
  };
  for (const size_t index : unexplained) {
    const TestedPath& path = paths[index];
    const bool sender_is_sound = sound_senders.contains(path.from);
    if (sender_is_sound != sound_receivers.contains(path.to))
      blame(sender_is_sound ? path.to : path.from, Blame::Kind::kGuilty, index);
  }
  std::erase_if(unexplained, [&](size_t index) {
    return blames.contains(paths[index].from) || blames.contains(paths[index].to);
  });

  // A fault that comes and goes may spare a path, and so clear its host. That host is still the
  // only one that is on every remaining path.
  std::map<uint32_t, size_t> paths_of;
  for (const size_t index : unexplained) {
    ++paths_of[paths[index].from];
    ++paths_of[paths[index].to];
  }
  const bool is_widespread = paths_of.size() > 2;
  const auto common = std::ranges::find_if(
      paths_of, [&](const auto& entry) { return entry.second == unexplained.size(); });
  if (is_widespread && common != paths_of.end()) {
    blame(common->first, Blame::Kind::kGuilty, unexplained.front());
  } else {
    const Blame::Kind kind =
        is_widespread && sound_senders.empty() ? Blame::Kind::kEveryone : Blame::Kind::kAmbiguous;
    for (const size_t index : unexplained) {
      blame(paths[index].from, kind, index);
      blame(paths[index].to, kind, index);
    }
  }

  std::vector<Blame> sorted;
  sorted.reserve(blames.size());
  for (const auto& entry : blames) sorted.push_back(entry.second);
  return sorted;
}

}  // namespace mrc::perf::mesh
