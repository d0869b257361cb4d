#include "mrc/switch/live_switch.hpp"

#include <mrc.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "mrc/plan/links.hpp"
#include "mrc/shared/generated_config.hpp"
#include "mrc/shared/quoting.hpp"
#include "runtime/driver.hpp"
#include "wire/neighbour.hpp"

namespace mrc::cli {
namespace {

// The first limit is on frames inside the modelled fabric, and the second is on frames that wait
// for room in one port's transmit ring.
constexpr size_t kMostInside = 4096;
constexpr size_t kMostWaiting = 512;
// The switch leaves a host's frames in the receive ring while the host's modelled link has more
// than this much to send.
constexpr Duration kLongestHostQueue = 5us;

std::unique_ptr<engine::Nic> open_attachments(
    const std::vector<LiveSwitch::Attachment>& attachments) {
  config::DeviceConfig config;
  for (const LiveSwitch::Attachment& each : attachments) {
    const std::string text = fmt::format("device.address = \"fd00::1\"\nport = [{{device = {}}}]",
                                         in_quotes(each.device));
    config.ports.push_back(
        parse_generated_config(text, {{"device", "--port: the device of " + each.host.name()}})
            .ports.at(0));
  }
  return runtime::open_nic({config, kMostInside + kMostWaiting * attachments.size(), false},
                           reinterpret_cast<const void*>(&mrc_query_version));
}

// The switch answers at each address that `mrc plan` may have given the host as its next hop.
bool is_gateway_of(fabric::Node host, const wire::IpAddress& address) {
  return address == link_addresses({host, 0}, SwitchFormat::kLinux).upper ||
         address == link_addresses({host, 0}, SwitchFormat::kSonic).upper;
}

}  // namespace

LiveSwitch::LiveSwitch(const fabric::Fabric& fabric, const std::vector<Attachment>& attachments)
    : nic_(open_attachments(attachments)), pool_(nic_->pool(0)), network_(fabric, pool_, *this, 1) {
  for (size_t index = 0; index < attachments.size(); ++index) {
    const fabric::Node host = attachments[index].host;
    const auto port = static_cast<path::Plane>(index);
    plugs_[{host.index, host.plane}] = {
        host, &nic_->port(0, port), {.source = nic_->info(port).mac}, {}};
  }
}

bool LiveSwitch::poll(Instant now) {
  if (now >= next_maintenance_) next_maintenance_ = now + nic_->maintain(now);
  while (network_.next_event() <= now) network_.run_next_event();

  for (auto& [key, plug] : plugs_) {
    const size_t sent =
        plug.port->link() ? plug.port->transmit(plug.waiting, now) : plug.waiting.size();
    if (!plug.port->link()) pool_.release(plug.waiting);
    plug.waiting.erase(plug.waiting.begin(), plug.waiting.begin() + static_cast<ptrdiff_t>(sent));

    if (network_.frames_inside() >= kMostInside ||
        network_.idle_from(plug.host) > now + kLongestHostQueue)
      continue;
    std::array<wire::Frame, 16> frames;
    for (const wire::Frame& frame : std::span(frames).first(plug.port->receive(frames, now)))
      take_from(plug, frame, now);
  }
  return network_.frames_inside() > 0;
}

void LiveSwitch::take_from(Plug& plug, wire::Frame frame, Instant now) {
  const auto message = wire::parse_neighbour(frame.bytes());
  if (!message) {
    if (frame.size >= sizeof(wire::EthernetHeader))
      plug.link.destination = reinterpret_cast<wire::EthernetHeader*>(frame.data)->source;
    return network_.inject(plug.host, frame, now);
  }
  if (message->kind != wire::NeighbourMessage::Kind::kSolicitation ||
      !is_gateway_of(plug.host, message->target))
    return pool_.release({&frame, 1});
  plug.link.destination = message->sender_mac;
  wire::NeighbourMessage answer;
  answer.kind = wire::NeighbourMessage::Kind::kAdvertisement;
  answer.sender = message->target;
  answer.target = message->sender;
  frame.size = wire::write_neighbour(frame.data, plug.link, answer);
  send_to(plug, frame);
}

void LiveSwitch::on_arrival(fabric::Node host, const wire::Frame& frame, Instant /*now*/) {
  const auto found = plugs_.find({host.index, host.plane});
  if (found == plugs_.end()) return pool_.release({&frame, 1});
  auto& ethernet = *reinterpret_cast<wire::EthernetHeader*>(frame.data);
  ethernet.destination = found->second.link.destination;
  ethernet.source = found->second.link.source;
  send_to(found->second, frame);
}

void LiveSwitch::send_to(Plug& plug, const wire::Frame& frame) {
  if (plug.waiting.size() == kMostWaiting) return pool_.release({&frame, 1});
  plug.waiting.push_back(frame);
}

}  // namespace mrc::cli
