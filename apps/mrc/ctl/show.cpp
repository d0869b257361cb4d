// mrc ctl show: prints the controller's state.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "common/printable.hpp"
#include "control/client/controller.hpp"
#include "mrc/ctl/ctl.hpp"

namespace mrc::cli {
namespace {

using control::Json;

std::string words_of(const Json& value) {
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_number_float()) return fmt::format("{:g}", value.get<double>());
  if (!value.is_structured()) return value.is_null() ? "-" : value.dump();
  std::vector<std::string> words;
  for (const auto& item : value.items()) {
    if (value.is_array()) words.push_back(words_of(item.value()));
    if (value.is_object() && item.value() != 0)
      words.push_back(item.key() + "=" + words_of(item.value()));
  }
  const bool nests = value.is_array() && !value.empty() && value[0].is_object();
  return words.empty() ? "none" : fmt::format("{}", fmt::join(words, nests ? "; " : " "));
}

void print_profiles(const char* kind, const Json& profiles) {
  for (const auto& item : profiles.items()) {
    const Json& profile = item.value();
    fmt::print("\n{} {}: {}\n", kind, item.key(),
               profile.at("online") == true ? "online" : "offline");
    for (const auto& field : profile.items()) {
      if (field.key() != "online" && !field.value().empty())
        fmt::print("  {:12}{}\n", field.key(), words_of(field.value()));
    }
  }
}

}  // namespace

int show_state(bool json) {
  const auto target = control::Target::current();
  const control::State state = stored_state(target);
  const Json document = encode(state);
  if (json) {
    fmt::print("{}\n", control::text_of(document));
    return 0;
  }
  Json ports = Json::array();
  for (const path::Plane plane : state.disabled_ports) ports.push_back(fmt::format("p{}", plane));
  fmt::print("Device {}, stored in {}\n  {:12}{}\n  {:12}{}\n", target.name(),
             printable(target.state_file().string()), "denied", words_of(document.at("denied")),
             "ports down", words_of(ports));
  print_profiles("Format", document.at("formats"));
  print_profiles("EV profile", document.at("ev_profiles"));
  print_profiles("CC profile", document.at("cc_profiles"));
  return 0;
}

}  // namespace mrc::cli
