// The faults of a fabric file: how they are read, which cables they name, and what they do to them.
#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "fabric/fabric.hpp"

namespace mrc::fabric {
namespace {

Fault read_fault(const toml::table& section, const Topology& topology) {
  using Kind = Fault::Kind;
  using Direction = Fault::Direction;
  const config::TableReader table(
      section, "[[fault]]",
      {"target", "kind", "loss", "rate", "period", "direction", "at", "until"});
  Fault fault;
  fault.target = table.text("target").value_or("");
  fault.cables = cables_named(topology, fault.target);
  if (fault.cables.empty()) table.expect("target", kElementNames);

  if (int{table.has("kind")} + int{table.has("loss")} + int{table.has("rate")} != 1) {
    table.fail("kind",
               R"(a fault needs exactly one of the keys 'kind' ("down", "silent" or "flap"), )"
               R"('loss' (such as "1%") and 'rate' (such as "25G"))");
  }
  config::assign(fault.kind, table.parsed("kind", R"("down", "silent" or "flap")",
                                          config::one_of<Kind>({{"down", Kind::kDown},
                                                                {"silent", Kind::kSilent},
                                                                {"flap", Kind::kFlap}})));
  if (const auto loss =
          table.parsed("loss", R"(a share, such as "1%")", config::parse_probability)) {
    fault.kind = Kind::kLoss;
    fault.value = *loss;
  }
  if (const auto rate = table.rate("rate")) {
    fault.kind = Kind::kRate;
    fault.value = *rate;
  }
  config::assign(fault.direction,
                 table.parsed("direction", R"("up", "down" or "both")",
                              config::one_of<Direction>({{"up", Direction::kUp},
                                                         {"down", Direction::kDown},
                                                         {"both", Direction::kBoth}})));
  config::assign(fault.period, table.duration("period"));
  if (fault.period < 1us) table.expect("period", "at least 1us");
  config::assign(fault.at, table.duration("at"));
  fault.until = table.duration("until");
  if (fault.until && *fault.until <= fault.at) table.expect("until", "later than 'at'");
  return fault;
}

}  // namespace

std::string Fault::describe() const {
  switch (kind) {
    case Kind::kDown: return target + " is down";
    case Kind::kSilent: return target + " drops everything";
    case Kind::kFlap:
      return fmt::format("{} flaps every {:g} ms", target, to_seconds(period) * 1e3);
    case Kind::kLoss: return fmt::format("{} loses {:g}%", target, value * 100);
    case Kind::kRate: break;
  }
  return fmt::format("{} runs at {:g} Gb/s", target, value / 1e9);
}

bool Fault::holds_at(Duration time) const {
  return time >= at && (!until || time < *until) &&
         (kind != Kind::kFlap || (time - at) / period % 2 == 0);
}

std::optional<Duration> Fault::next_change(Duration time) const {
  if (until && time >= *until) return std::nullopt;
  if (kind != Kind::kFlap) return until;
  return std::min(time + period - (time - at) % period, until.value_or(Duration::max()));
}

void LinkCondition::add(const Fault& fault, double bits_per_second) {
  looks_down |= fault.kind == Fault::Kind::kDown;
  dead |= fault.kills();
  if (fault.kind == Fault::Kind::kLoss)
    loss = static_cast<float>(1 - (1 - loss) * (1 - fault.value));
  if (fault.kind == Fault::Kind::kRate) speed = static_cast<float>(fault.value / bits_per_second);
}

void merge_planes(Fabric& fabric, std::vector<Fault>& faults) {
  const uint32_t planes = std::exchange(fabric.topology.planes, 1);
  fabric.topology.clos.denied.clear();
  fabric.bits_per_second *= planes;
  for (uint32_t* bytes : {&fabric.queues.data, &fabric.queues.ecn_from, &fabric.queues.ecn_to})
    *bytes *= planes;
  for (Fault& fault : faults) {
    for (size_t& cable : fault.cables) cable /= planes;
    fault.cables.erase(std::unique(fault.cables.begin(), fault.cables.end()), fault.cables.end());
    if (fault.kind == Fault::Kind::kRate) fault.value *= planes;
  }
  if (planes == 1) return;
  // A loss that the file states once for each plane is one loss, and must not be compounded.
  const auto terms = [](const Fault& of) {
    return std::tie(of.kind, of.value, of.direction, of.at, of.until, of.cables);
  };
  std::vector<Fault> distinct;
  for (Fault& fault : faults) {
    const auto same = std::ranges::find(distinct, terms(fault), terms);
    if (fault.kind != Fault::Kind::kLoss || same == distinct.end()) {
      distinct.push_back(std::move(fault));
    } else {
      same->target += " and " + fault.target;
    }
  }
  faults = std::move(distinct);
}

std::vector<size_t> cables_named(const Topology& topology, std::string_view name) {
  const std::string pattern = config::lower_case(config::trimmed(name));
  const auto fits = [&](const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  std::vector<size_t> cables;
  for (size_t number = 0; number < topology.cables(); ++number) {
    const Cable cable = topology.cable(number);
    const bool named = pattern.find('.') == std::string::npos
                           ? fits(fmt::format("p{}", cable.lower.plane))
                       : pattern.find("-t") != std::string::npos
                           ? fits(topology.name(cable))
                           : fits(cable.lower.name()) || fits(topology.upper_end(cable).name());
    if (named) cables.push_back(number);
  }
  return cables;
}

std::vector<Fault> read_faults(const config::TableReader& file, const Topology& topology) {
  std::vector<Fault> faults;
  for (const toml::table* section : file.tables("fault"))
    faults.push_back(read_fault(*section, topology));
  return faults;
}

}  // namespace mrc::fabric
