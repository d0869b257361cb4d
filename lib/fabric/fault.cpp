// Reads the [[fault]] sections of a fabric file, and finds the cables that a fault's target names.
#include <fnmatch.h>

#include <string>
#include <string_view>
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
