// The yardstick for the default device: frames with no protocol (see bare_link.hpp), over one
// shared-memory ring each way. With `send` or `receive` it is the yardstick for beside_nic.
//
// usage: bare_ring bw|rate|lat CORE CORE
//        bare_ring send|receive BUFFER_BYTES
#include <array>
#include <string>

#include "bare_link.hpp"

namespace {

// Headers of this size put a full payload at the start of a cache line.
using FullFramer = Framer<kFullPayload, 192>;
using Slot = std::array<uint8_t, kFrameRoom>;

struct FrameQueue {
  static constexpr size_t kSlots = 256;

  alignas(128) std::atomic<size_t> written = 0;
  alignas(128) std::atomic<size_t> read = 0;
  alignas(128) std::array<Slot, kSlots> slots;
};

template <typename AnyFramer>
class RingLink {
 public:
  static constexpr size_t kBurst = 16;
  static constexpr size_t kPayload = AnyFramer::kPayload;

  RingLink(FrameQueue& outgoing, FrameQueue& incoming) : outgoing_(outgoing), incoming_(incoming) {}

  void send(size_t frames) {
    const size_t end = sent_ + frames;
    if (end > limit_) limit_ = outgoing_.read.load(std::memory_order_acquire) + FrameQueue::kSlots;
    if (end > limit_) return;
    for (; sent_ < end; ++sent_) framer_.build(outgoing_.slots[sent_ % FrameQueue::kSlots].data());
    outgoing_.written.store(end, std::memory_order_release);
  }

  size_t receive() {
    const size_t first = received_;
    const size_t end = std::min(incoming_.written.load(std::memory_order_acquire), first + kBurst);
    for (; received_ < end; ++received_)
      framer_.consume(incoming_.slots[received_ % FrameQueue::kSlots].data());
    if (end != first) incoming_.read.store(end, std::memory_order_release);
    return end - first;
  }

 private:
  FrameQueue& outgoing_;
  FrameQueue& incoming_;
  AnyFramer framer_;
  size_t sent_ = 0;
  size_t limit_ = 0;
  size_t received_ = 0;
};

template <typename AnyFramer>
void run_two_cores(char** cores, bool is_ping_pong) {
  auto& queues = shared_with_child<std::array<FrameQueue, 2>>();
  ProcessPair pair(cores);
  RingLink<AnyFramer> link(queues[pair.is_child() ? 1 : 0], queues[pair.is_child() ? 0 : 1]);
  pair.run(link, is_ping_pong);
}

// The ring has as many frames as beside_nic's.
void run_one_core(bool sends, size_t buffer_size) {
  FullFramer framer(buffer_size);
  std::vector<Slot> ring(sends ? 1024 : 2048);
  for (Slot& slot : ring) framer.build(slot.data());
  double time = 0;
  size_t frames = 0;
  for (; time < kSampleNanoseconds; frames += ring.size()) {
    time += nanoseconds_of([&] {
      for (Slot& slot : ring) sends ? framer.build(slot.data()) : framer.consume(slot.data());
    });
  }
  fmt::print("{{\"BW_average\": {:.2f}}}\n", static_cast<double>(8 * kFullPayload * frames) / time);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::string mode = argc > 1 ? argv[1] : "";
  if (argc == 4 && mode == "bw") {
    run_two_cores<FullFramer>(argv + 2, false);
  } else if (argc == 4 && (mode == "rate" || mode == "lat")) {
    run_two_cores<Framer<kSmallPayload>>(argv + 2, mode == "lat");
  } else if (argc == 3 && (mode == "send" || mode == "receive")) {
    run_one_core(mode == "send", std::stoul(argv[2]));
  } else {
    return 2;
  }
}
