// How a process attaches to `mrc serve`: the two messages on the server's socket, and the memory
// that each message brings.
//
// The rings are those of the default device (see ring/layout.hpp), with a pair for each plane and a
// pair for frames within the host. Each side writes frames only into its own memory. The server's
// memory is read-only to the client, and the server trusts nothing in the client's. The process is
// attached for as long as its socket is open.
#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "base/unique_fd.hpp"
#include "config/device_config.hpp"
#include "ports/ring/layout.hpp"

namespace mrc::sharing {

// A pair of rings has the number of its plane, or this one.
constexpr unsigned kLocalRings = path::kMaxPlanes;
constexpr unsigned kRingPairs = kLocalRings + 1;
// The server draws a new token for each attachment, so a client needs no token of its own.
constexpr ring::Token kClientToken{1};

struct Rings {
  std::array<ring::DescriptorRing, kRingPairs> sent;
  std::array<ring::Progress, kRingPairs> received;
};

// Frame buffers follow each of the two headers.
struct ClientHeader {
  // The client's first engine sleeps here.
  engine::Doorbell doorbell;
  Rings rings;
};
struct ServerHeader {
  struct alignas(128) Port {
    std::atomic<bool> link;
    std::atomic<uint32_t> speed_mbps;
    // These count the frames that found the client's ring full, and its frames that were refused.
    alignas(64) std::atomic<uint64_t> missed;
    std::atomic<uint64_t> refused;
  };
  std::array<Port, kRingPairs> ports;
  Rings rings;
};
constexpr size_t kLargestClientMemory = size_t{512} << 20;
constexpr size_t kServerMemory =
    sizeof(ServerHeader) + size_t{kRingPairs} * ring::DescriptorRing::kSlots * sizeof(ring::Buffer);

// This changes whenever these messages or the memory's layout do.
constexpr uint32_t kAttachmentVersion = 1;

struct Hello {
  static constexpr uint32_t kAnyRange = UINT32_MAX;

  uint32_t version = kAttachmentVersion;
  // A client whose server was restarted needs the range that its QPs have.
  uint32_t range = kAnyRange;
  uint64_t config_digest = 0;
};

struct Welcome {
  struct Port {
    std::array<char, 32> driver;
    uint32_t mtu;
    wire::MacAddress mac;
    uint16_t reserved;

    bool operator==(const Port&) const = default;
  };

  // Unless this errno value is 0, the client is refused for the reason in `message`. Later versions
  // keep these two fields and the size.
  int32_t error;
  std::array<char, 252> message;
  ring::Token token;
  uint64_t range;
  std::array<Port, path::kMaxPlanes> ports;
};

// Returns /run/mrc/ADDRESS.sock, or that file in MRC_SERVE_DIR.
std::filesystem::path server_socket_of(const config::DeviceConfig& config);
// Returns a hash of the settings on which a client and its server must agree.
uint64_t digest_of(const config::DeviceConfig& config);

// These return a non-blocking socket, which is empty, with errno set, on failure.
UniqueFd connect_to(const std::filesystem::path& path);
UniqueFd bind_to(const std::filesystem::path& path);

// Sends one message, with the descriptor unless that is empty. Returns whether it was sent.
bool send_message(const UniqueFd& socket, std::span<const std::byte> message, const UniqueFd& file);
// Fills `message`, and returns the descriptor that came with it, which may be empty. Returns
// nothing unless a message of just that size was waiting.
std::optional<UniqueFd> receive_message(const UniqueFd& socket, std::span<std::byte> message);

}  // namespace mrc::sharing
