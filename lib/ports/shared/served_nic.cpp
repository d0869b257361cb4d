#include "ports/shared/served_nic.hpp"

#include <poll.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "ports/ring/ring_reader.hpp"
#include "ports/ring/ring_writer.hpp"
#include "ports/shared/attachment.hpp"
#include "ports/shared/shared_memory.hpp"

namespace mrc::sharing {
namespace {

constexpr uint32_t kSlots = ring::DescriptorRing::kSlots;
// An engine's outbox holds fewer frames than this.
constexpr size_t kBuffersPerEngine = 2048;
// The server's queue for a port is in the clients' rings, and a short one keeps the delay low.
constexpr uint32_t kMostQueued = 256;
// A server answers only once its ports have started. One that was killed gets as long to come back
// as a QP would give it.
constexpr Duration kStartWait = 60s;
constexpr Duration kRestartWait = 4s;
constexpr Duration kCheckInterval = 100ms;
constexpr Duration kRetryInterval = 20ms;

// What the server's answer brings.
struct Attachment {
  UniqueFd socket;
  Welcome welcome;
  SharedMemory memory;
};

// Returns nothing if no server listens.
std::optional<Attachment> attach(const std::filesystem::path& path, const Hello& hello,
                                 const UniqueFd& own_memory, Duration timeout) {
  Attachment made{connect_to(path), {}, {}};
  if (!made.socket) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN) return std::nullopt;
    throw Error(errno, "cannot reach mrc serve at {}: {}{}", path.string(), errno_text(),
                errno == EACCES ? "; join the group that its --group names" : "");
  }
  if (!send_message(made.socket, std::as_bytes(std::span(&hello, 1)), own_memory))
    return std::nullopt;
  pollfd answer{made.socket.get(), POLLIN, 0};
  if (TEMP_FAILURE_RETRY(poll(&answer, 1, static_cast<int>(timeout / 1ms))) != 1)
    throw Error(ETIMEDOUT, "mrc serve does not answer at {}; is it stopped?", path.string());
  const auto file =
      receive_message(made.socket, std::as_writable_bytes(std::span(&made.welcome, 1)));
  if (!file) return std::nullopt;
  made.welcome.message.back() = 0;
  if (made.welcome.error != 0)
    throw Error(made.welcome.error, "mrc serve refuses: {}", made.welcome.message.data());
  made.memory = SharedMemory::map(*file, SharedMemory::Peer::kReads, kServerMemory, kServerMemory);
  return made;
}

// The client's side of the rings, and its frame buffers. With several engines, each burst takes a
// lock.
class ClientRings final : public wire::FramePool {
 public:
  ClientRings(unsigned engines, size_t buffers)
      : own_(SharedMemory::create(sizeof(ClientHeader) + buffers * sizeof(ring::Buffer),
                                  SharedMemory::Peer::kWrites)),
        buffers_(own_.buffers<ClientHeader>()),
        needs_lock_(engines > 1) {
    free_.reserve(buffers);
  }

  const UniqueFd& file() const { return own_.file(); }
  engine::Doorbell& doorbell() const { return own_.header<ClientHeader>().doorbell; }
  const std::atomic<bool>& link(unsigned pair) const { return links_[pair]; }

  // No engine may run during the next three functions. The frames that were received from a server
  // lie in its memory, so the next one must wait until they have been released.
  bool holds_frames() const {
    return std::ranges::any_of(readers_, [](const auto& reader) { return reader.held() > 0; });
  }
  void begin(const SharedMemory& server, ring::Token token) {
    server_ = &server.header<ServerHeader>();
    servers_buffers_ = server.buffers<ServerHeader>();
    Rings& own = own_.header<ClientHeader>().rings;
    const Rings& theirs = server_->rings;
    for (unsigned pair = 0; pair < kRingPairs; ++pair) {
      writers_[pair] = ring::RingWriter(own.sent[pair], kClientToken, token, theirs.received[pair]);
      readers_[pair] = ring::RingReader(theirs.sent[pair], kClientToken, token, own.received[pair]);
      links_[pair] = server_->ports[pair].link.load();
    }
  }
  void end() {
    server_ = nullptr;
    for (auto& link : links_) link = false;
    for (auto& writer : writers_)
      writer.reclaim_all([&](uint32_t index) { free_.push_back(index); });
  }

  bool allocate(std::span<wire::Frame> frames) override {
    const auto held = lock();
    for (unsigned pair = 0; pair < kRingPairs && free_.size() < frames.size(); ++pair)
      reclaim(pair);
    if (free_.size() + buffers_.size() - touched_ < frames.size()) return false;
    while (free_.size() < frames.size()) free_.push_back(touched_++);
    for (wire::Frame& frame : frames) {
      frame = {buffers_[free_.back()].frame.data(), nullptr, 0};
      free_.pop_back();
      wire::prefetch_headers_for_writing(frame.data);
    }
    return true;
  }

  // The handle of a received frame holds its ring and its slot. That of an own buffer is null.
  void release(std::span<const wire::Frame> frames) override {
    const auto held = lock();
    path::PlaneSet read;
    for (const wire::Frame& frame : frames) {
      const auto handle = reinterpret_cast<uintptr_t>(frame.handle);
      if (handle == 0) {
        free_.push_back(index_of(frame));
        continue;
      }
      readers_[handle / kSlots - 1].release(handle % kSlots);
      read.insert(handle / kSlots - 1);
    }
    for (const unsigned pair : read) readers_[pair].report();
  }
  bool receives_in_place() const override { return true; }

  size_t receive(unsigned pair, std::span<wire::Frame> frames) {
    const auto held = lock();
    if (server_ == nullptr) return 0;
    if (const bool up = server_->ports[pair].link; up != links_[pair]) links_[pair] = up;
    size_t count = 0;
    for (ring::RingReader& reader = readers_[pair]; count < frames.size(); ++count) {
      const auto next = reader.peek();
      if (!next) break;
      frames[count] = {servers_buffers_[next->buffer].frame.data(),
                       reinterpret_cast<void*>(uintptr_t{pair + 1} * kSlots + reader.take()),
                       static_cast<uint32_t>(next->size)};
    }
    return count;
  }
  uint8_t backlog(unsigned pair) {
    const auto held = lock();
    uint8_t quarters = 0;
    while (server_ != nullptr && quarters < 3 && readers_[pair].has((quarters + 1) * kSlots / 4))
      ++quarters;
    return quarters;
  }

  size_t transmit(unsigned pair, std::span<const wire::Frame> frames) {
    const auto held = lock();
    if (server_ == nullptr) return 0;
    ring::RingWriter& writer = writers_[pair];
    const uint32_t most = pair == kLocalRings ? kSlots : kMostQueued;
    if (writer.held() + frames.size() > most) reclaim(pair);
    frames = frames.first(std::min<size_t>(frames.size(), most - writer.held()));
    for (const wire::Frame& frame : frames) writer.push(index_of(frame), frame.size, 0);
    writer.publish();
    return frames.size();
  }

 private:
  std::unique_lock<std::mutex> lock() {
    return needs_lock_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
  }
  void reclaim(unsigned pair) {
    if (writers_[pair].held() > 0)
      writers_[pair].reclaim([&](uint32_t index) { free_.push_back(index); });
  }
  uint32_t index_of(const wire::Frame& frame) const {
    return static_cast<uint32_t>((frame.data - buffers_[0].frame.data()) / sizeof(ring::Buffer));
  }

  SharedMemory own_;
  std::span<ring::Buffer> buffers_;
  // The free buffers are those in `free_`, and all from number `touched_` on.
  std::vector<uint32_t> free_;
  uint32_t touched_ = 0;
  // This is null while the server is away.
  const ServerHeader* server_ = nullptr;
  std::span<ring::Buffer> servers_buffers_;
  std::array<ring::RingWriter, kRingPairs> writers_;
  std::array<ring::RingReader, kRingPairs> readers_;
  std::array<std::atomic<bool>, kRingPairs> links_{};
  bool needs_lock_;
  std::mutex mutex_;
};

class ServedPort final : public engine::Port {
 public:
  ServedPort(ClientRings& rings, unsigned pair, bool receives)
      : Port(rings.link(pair)), rings_(rings), pair_(pair), receives_(receives) {}

  size_t receive(std::span<wire::Frame> frames, Instant /*now*/) override {
    return receives_ ? rings_.receive(pair_, frames) : 0;
  }
  size_t transmit(std::span<wire::Frame> frames, Instant /*now*/) override {
    return rings_.transmit(pair_, frames);
  }
  uint8_t backlog() override { return rings_.backlog(pair_); }

 private:
  ClientRings& rings_;
  unsigned pair_;
  // Only the first engine receives.
  bool receives_;
};

class ServedNic final : public engine::Nic {
 public:
  ServedNic(const config::DeviceConfig& config, size_t extra_frames)
      : path_(server_socket_of(config)),
        identity_(fmt::format("{}@{}", path_.string(), boot_id())),
        hello_{.config_digest = digest_of(config)},
        rings_(config.engines(), config.engines() * (kBuffersPerEngine + extra_frames) +
                                     size_t{config.planes()} * kMostQueued + kSlots) {
    for (unsigned engine = 0; engine < config.engines(); ++engine) {
      for (unsigned pair = 0; pair < kRingPairs; ++pair)
        ports_.emplace_back(rings_, pair, engine == 0);
    }
    for (const config::PortConfig& port : config.ports) infos_.push_back({port.device});
  }

  // Returns false if the server does not come.
  bool start() {
    const Instant deadline = std::chrono::steady_clock::now() + kRestartWait;
    std::optional<Attachment> made;
    while (!(made = attach(path_, hello_, rings_.file(), kStartWait))) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(kRetryInterval);
    }
    hello_.range = made->welcome.range;
    for (size_t plane = 0; plane < infos_.size(); ++plane) {
      const Welcome::Port& port = made->welcome.ports[plane];
      infos_[plane] = {infos_[plane].device, port.driver.data(), port.mac, port.mtu};
    }
    use(std::move(*made));
    return true;
  }

  wire::FramePool& pool(unsigned /*engine*/) override { return rings_; }
  engine::Port& port(unsigned engine, path::Plane plane) override {
    return ports_.at(engine * kRingPairs + plane);
  }
  const engine::PortInfo& info(path::Plane plane) const override { return infos_.at(plane); }
  uint32_t speed_mbps(path::Plane plane) const override {
    const std::lock_guard held(mutex_);
    return status_of(plane).speed_mbps;
  }
  bool needs_spinning() const override { return false; }
  engine::PortLosses losses(path::Plane plane) override {
    const std::lock_guard held(mutex_);
    return losses_so_far(plane);
  }

  std::optional<transport::Sharing> sharing() const override {
    static const std::atomic<bool> never = false;
    return transport::Sharing{hello_.range, false, &never, identity_.c_str()};
  }
  engine::Port* local_port(unsigned engine) override { return &port(engine, kLocalRings); }
  engine::Doorbell* doorbell() override { return &rings_.doorbell(); }

  bool needs_maintenance() const override { return true; }
  Duration maintain(Instant /*now*/, const std::function<void()>& stop_engines) override {
    if (!server_.socket) return come_back(stop_engines) ? 0ns : kRetryInterval;
    if (pollfd end{server_.socket.get(), POLLIN, 0}; poll(&end, 1, 0) != 1) return kCheckInterval;
    log::warn("mrc serve has gone; every link is down until it is back");
    server_.socket = {};
    stop_engines();
    rings_.end();
    return kRetryInterval;
  }

  void stop_monitoring() override {}
  void close() override {}

 private:
  const ServerHeader::Port& status_of(unsigned pair) const {
    return server_.memory.header<ServerHeader>().ports[pair];
  }
  // Frames within the host count as those of the first plane.
  engine::PortLosses losses_so_far(path::Plane plane) const {
    engine::PortLosses losses = earlier_losses_[plane];
    losses.missed +=
        status_of(plane).missed + (plane == 0 ? status_of(kLocalRings).missed.load() : 0);
    losses.errors += status_of(plane).refused;
    return losses;
  }

  void use(Attachment made) {
    server_ = std::move(made);
    rings_.begin(server_.memory, server_.welcome.token);
  }

  bool come_back(const std::function<void()>& stop_engines) {
    try {
      auto made = attach(path_, hello_, rings_.file(), 1s);
      if (!made) return false;
      if (made->welcome.ports != server_.welcome.ports)
        throw Error(EIO, "the ports of mrc serve have changed; restart this program");
      stop_engines();
      if (rings_.holds_frames()) return false;
      const std::lock_guard held(mutex_);
      for (size_t plane = 0; plane < infos_.size(); ++plane)
        earlier_losses_[plane] = losses_so_far(plane);
      use(std::move(*made));
      complaint_.clear();
      return true;
    } catch (const Error& error) {
      if (error.code() != ETIMEDOUT && std::exchange(complaint_, error.what()) != error.what())
        log::warn(complaint_);
      return false;
    }
  }

  std::filesystem::path path_;
  std::string identity_;
  Hello hello_;
  ClientRings rings_;
  std::deque<ServedPort> ports_;
  std::vector<engine::PortInfo> infos_;
  // This mutex keeps the server's memory mapped for the threads that hold no engine's lock.
  mutable std::mutex mutex_;
  Attachment server_{};
  std::array<engine::PortLosses, path::kMaxPlanes> earlier_losses_{};
  std::string complaint_;
};

}  // namespace

bool is_served(const config::DeviceConfig& config) {
  return access(server_socket_of(config).c_str(), F_OK) == 0;
}

std::unique_ptr<engine::Nic> attach_to_server(const config::DeviceConfig& config,
                                              size_t extra_frames) {
  if (!is_served(config)) return nullptr;
  auto nic = std::make_unique<ServedNic>(config, extra_frames);
  if (nic->start()) return nic;
  log::warn(fmt::format("no mrc serve listens at {}, so this process opens the ports itself",
                        server_socket_of(config).string()));
  return nullptr;
}

}  // namespace mrc::sharing
