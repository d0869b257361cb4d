// What the yardsticks bare_ring and bare_memif have in common. They do the work on each frame that
// no transport can avoid, and use none of the library's code: the sender writes headers, copies the
// payload and adds a CRC, and the receiver checks the CRC and copies the payload out.
#pragma once

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

#include "measuring.hpp"
#include "pinning.hpp"

constexpr size_t kFullPayload = 4096;
constexpr size_t kSmallPayload = 8;
constexpr size_t kFrameRoom = 4352;
// These are the headers of a write under SRv6.
constexpr size_t kHeaders = 138;
constexpr double kSampleNanoseconds = 4e8;

// Builds and takes apart frames, whose payloads go through the program's buffer in order.
template <size_t Payload, size_t Headers = kHeaders>
class Framer {
 public:
  static constexpr size_t kPayload = Payload;
  static constexpr size_t kCovered = Headers + Payload;
  static constexpr size_t kSize = kCovered + sizeof(uint32_t);

  explicit Framer(size_t buffer_size = 64 << 10) : buffer_(buffer_size) {}

  void build(uint8_t* frame) {
    std::memset(frame, 0x60, Headers);
    copy_(frame + Headers, next_piece(), Payload);
    const uint32_t crc = crc32_gzip_refl(0, frame, kCovered);
    std::memcpy(frame + kCovered, &crc, sizeof crc);
  }
  void consume(const uint8_t* frame) {
    uint32_t crc = 0;
    std::memcpy(&crc, frame + kCovered, sizeof crc);
    if (crc != crc32_gzip_refl(0, frame, kCovered)) std::abort();
    copy_(next_piece(), frame + Headers, Payload);
  }

 private:
  uint8_t* next_piece() {
    if ((offset_ += Payload) == buffer_.size()) offset_ = 0;
    return buffer_.data() + offset_;
  }

  // For a known size the compiler would use `rep movs`, which is slower than the C library's copy.
  void* (*volatile copy_)(void*, const void*, size_t) = std::memcpy;
  HugeBuffer buffer_;
  size_t offset_ = 0;
};

// Returns an object in memory that a forked child shares.
template <typename T>
T& shared_with_child() {
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return *new (memory) T;
}

// Forks, and gives each process one of the two cores. The parent measures, and the child sends to
// it or echoes its frames.
class ProcessPair {
 public:
  explicit ProcessPair(char** cores) : is_child_(fork() == 0) {
    pin_to(cores[is_child_ ? 1 : 0]);
    alarm(20);  // A process thus ends even if the other has died.
  }

  bool is_child() const { return is_child_; }
  bool is_over() const { return state_.is_over.load(std::memory_order_relaxed); }

  // Waits until the other process has made as many calls.
  void meet() {
    meetings_ += 2;
    for (++state_.arrivals; state_.arrivals < meetings_;) std::this_thread::yield();
  }

  // `link` has send(frames), which may send fewer, and receive(), which returns a count of frames.
  template <typename Link>
  void run(Link& link, bool is_ping_pong) {
    link.receive();
    meet();
    if (is_child_) {
      while (!is_over()) {
        if (!is_ping_pong || link.receive() > 0) link.send(is_ping_pong ? 1 : Link::kBurst);
      }
      return;
    }
    is_ping_pong ? print_latency(link) : print_rates(link);
    state_.is_over = true;
    wait(nullptr);
  }

 private:
  struct State {
    std::atomic<int> arrivals = 0;
    std::atomic<bool> is_over = false;
  };

  template <typename Link>
  static void print_latency(Link& link) {
    std::vector<double> round_trips(50000);
    for (double& time : round_trips) {
      time = nanoseconds_of([&] {
        link.send(1);
        while (link.receive() == 0) continue;
      });
    }
    std::sort(round_trips.begin(), round_trips.end());
    fmt::print("{{\"t_typical\": {:.3f}}}\n", round_trips[round_trips.size() / 2] / 2000);
  }

  template <typename Link>
  static void print_rates(Link& link) {
    size_t frames = 0;
    double time = 0;
    while (time < kSampleNanoseconds) {
      time += nanoseconds_of([&] {
        for (int poll = 0; poll < 256; ++poll) frames += link.receive();
      });
    }
    const double per_nanosecond = static_cast<double>(frames) / time;
    fmt::print("{{\"BW_average\": {:.2f}, \"MsgRate\": {:.3f}}}\n",
               8 * Link::kPayload * per_nanosecond, 1000 * per_nanosecond);
  }

  State& state_ = shared_with_child<State>();
  bool is_child_;
  int meetings_ = 0;
};
