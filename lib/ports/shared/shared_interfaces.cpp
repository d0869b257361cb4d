#include "ports/shared/shared_interfaces.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/error.hpp"
#include "base/log.hpp"
#include "ports/ring/ring_nic.hpp"
#include "ports/shared/frame_watcher.hpp"
#include "wire/packet.hpp"

namespace mrc::sharing {
namespace {

using transport::Sharing;

static_assert(Sharing::kRanges == config::kLocalEnds);
// If the process that answers for the host ends, another takes over within this time.
constexpr Duration kElectionInterval = 100ms;

// Network namespaces are different hosts, even if they have one address and one /dev/shm.
std::string link_name_of(const config::DeviceConfig& config) {
  struct stat network_namespace {};
  stat("/proc/self/ns/net", &network_namespace);
  return fmt::format("{}@{:x}", config.transport.address.to_string(), network_namespace.st_ino);
}

void copy_frame(const wire::Frame& from, wire::Frame& to) {
  std::memcpy(to.data, from.data, from.size);
  to.size = from.size;
}

// Copies frames between an engine's own buffers and the link's.
class LinkPort final : public engine::Port {
 public:
  LinkPort(engine::Nic& link, unsigned engine, wire::FramePool& pool, const wire::Dialect& dialect)
      : Port(link.port(engine, 0).link()),
        port_(link.port(engine, 0)),
        link_pool_(link.pool(engine)),
        pool_(pool),
        dialect_(dialect) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override {
    frames = frames.first(port_.receive(frames, now));
    size_t count = 0;
    for (const wire::Frame arrived : frames) {
      if (pool_.allocate(frames.subspan(count, 1))) copy_frame(arrived, frames[count++]);
      link_pool_.release({&arrived, 1});
    }
    return count;
  }

  size_t transmit(std::span<wire::Frame> frames, Instant now) override {
    size_t taken = 0;
    while (taken < frames.size() && send(frames[taken], now)) ++taken;
    pool_.release(frames.first(taken));
    return taken;
  }
  void flush() override { port_.flush(); }

 private:
  bool send(const wire::Frame& frame, Instant now) {
    wire::Packet packet;
    wire::Frame copy{};
    if (wire::parse(frame.bytes(), dialect_, packet) != wire::ParseResult::kOk ||
        !link_pool_.allocate({&copy, 1}))
      return false;
    copy_frame(frame, copy);
    reinterpret_cast<wire::EthernetHeader*>(copy.data)->destination =
        config::local_mac(Sharing::range_of(packet.bth->destination_qp.get()), 0);
    if (port_.transmit({&copy, 1}, now) == 1) return true;
    link_pool_.release({&copy, 1});
    return false;
  }

  engine::Port& port_;
  wire::FramePool& link_pool_;
  wire::FramePool& pool_;
  wire::Dialect dialect_;
};

// This process's end of the link.
struct Membership : NonMovable {
  // A random end makes it unlikely that a process gets the range of one that has just been killed.
  Membership(const config::DeviceConfig& config, uint64_t secret)
      : link(link_name_of(config), std::nullopt, secret % Sharing::kRanges) {
    config::DeviceConfig ends = config::local_device_config(link.end());
    ends.cores = config.cores;
    rings = ring::open_nic(ends, link, 0, secret >> 32);
  }

  ring::LocalLink link;
  std::unique_ptr<engine::Nic> rings;
};

class SharedInterfaces final : public engine::Nic {
 public:
  SharedInterfaces(const config::DeviceConfig& config, std::unique_ptr<Membership> member,
                   const OpenInterfaces& open)
      : member_(std::move(member)),
        interfaces_(open(member_->link.end())),
        watcher_(interfaces_->sockets(), *member_->rings->doorbell()) {
    for (unsigned engine = 0; engine < config.engines(); ++engine)
      link_ports_.emplace_back(*member_->rings, engine, pool(engine), config.transport.dialect);
  }

  wire::FramePool& pool(unsigned engine) override { return interfaces_->pool(engine); }
  engine::Port& port(unsigned engine, path::Plane plane) override {
    return interfaces_->port(engine, plane);
  }
  const engine::PortInfo& info(path::Plane plane) const override {
    return interfaces_->info(plane);
  }
  uint32_t speed_mbps(path::Plane plane) const override { return interfaces_->speed_mbps(plane); }
  bool needs_spinning() const override { return false; }
  engine::PortLosses losses(path::Plane plane) override { return interfaces_->losses(plane); }

  std::optional<Sharing> sharing() const override {
    return Sharing{member_->link.end(), true, &answers_for_host_, member_->link.identity().c_str()};
  }
  engine::Port* local_port(unsigned engine) override { return &link_ports_.at(engine); }
  engine::Doorbell* doorbell() override { return member_->rings->doorbell(); }
  std::function<void()> doorbell_arming() override {
    return [this] { watcher_.arm(); };
  }

  bool needs_maintenance() const override { return true; }
  Duration maintain(Instant now, const std::function<void()>& stop_engines) override {
    if (!answers_for_host_) answers_for_host_ = member_->link.try_to_lead();
    return std::min(member_->rings->maintain(now, stop_engines), kElectionInterval);
  }

  void stop_monitoring() override { interfaces_->stop_monitoring(); }
  void close() override {
    interfaces_->close();
    member_->link.leave();
  }

 private:
  std::unique_ptr<Membership> member_;
  std::unique_ptr<engine::Nic> interfaces_;
  FrameWatcher watcher_;
  std::deque<LinkPort> link_ports_;
  std::atomic<bool> answers_for_host_ = false;
};

}  // namespace

std::unique_ptr<engine::Nic> share_interfaces(const config::DeviceConfig& config, uint64_t secret,
                                              const OpenInterfaces& open) {
  std::unique_ptr<Membership> member;
  try {
    member = std::make_unique<Membership>(config, secret);
  } catch (const Error& error) {
    if (error.code() == EBUSY) {
      throw Error(EBUSY, "{} processes share the address {} already; wait for one of them to end",
                  Sharing::kRanges, config.transport.address.to_string());
    }
    log::warn(fmt::format("this process cannot share its address with others: {}", error.what()));
    return open(std::nullopt);
  }
  return std::make_unique<SharedInterfaces>(config, std::move(member), open);
}

bool interfaces_are_in_use(const config::DeviceConfig& config) {
  const ring::LocalLink link(link_name_of(config), std::nullopt);
  for (unsigned end = 0; end < Sharing::kRanges; ++end) {
    if (end != link.end() && link.is_taken(end)) return true;
  }
  return false;
}

}  // namespace mrc::sharing
