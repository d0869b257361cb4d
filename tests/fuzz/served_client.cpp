// Plays a client of `mrc serve` that writes anything into its memory, beside an honest one.
#include "fuzz/targets.hpp"
#include "support/served_host.hpp"

namespace mrc::fuzz {
namespace {

// Each step is an action, an argument and some bytes.
enum ClientAction : uint8_t { kSend, kScribble, kDescribe, kReport, kGetFrames, kActions };
constexpr size_t kStepBytes = 254;

void act(test::ServedHost& host, test::PlayedClient& hostile, uint8_t action, uint8_t argument,
         Input bytes) {
  const unsigned pair = argument % 2 == 0 ? 0 : sharing::kLocalRings;
  std::array<uint64_t, 2> words{};
  std::memcpy(words.data(), bytes.data(), std::min(bytes.size(), sizeof words));
  sharing::Rings& rings = hostile.header().rings;
  switch (action % kActions) {
    case kSend:
      hostile.send(pair, bytes.first(std::min<size_t>(bytes.size(), argument & 0xFE)));
      break;
    case kScribble:
      std::memcpy(reinterpret_cast<uint8_t*>(&hostile.header()) +
                      words[0] % (sizeof(sharing::ClientHeader) - kStepBytes),
                  bytes.data(), bytes.size());
      break;
    case kDescribe:
      if (hostile.writers[pair].held() >= test::PlayedClient::kBuffers) break;
      hostile.writers[pair].push(words[0], words[1], 0);
      hostile.writers[pair].publish();
      break;
    case kReport: rings.received[pair].released = words[0]; break;
    default:
      for (unsigned i = 0; i < argument * 8U; ++i)
        host.port.inbox.emplace(host.now, host.write(host.inward(test::qp_in(1))));
  }
}

void play_client(Input input) {
  const auto host = std::make_unique<test::ServedHost>();
  test::PlayedClient hostile(host->clients, 1);
  test::PlayedClient honest(host->clients, 2);
  const test::Bytes outgoing = host->write(host->outward(77), 1000);
  for (size_t step = 0; input.size() > 2 && step < 16; ++step) {
    const size_t size = std::min(input.size() - 2, kStepBytes);
    act(*host, hostile, input[0], input[1], input.subspan(2, size));
    input = input.subspan(2 + size);

    host->sent.clear();
    honest.send(0, outgoing);
    host->arrive(host->write(host->inward(test::qp_in(2))));
    expect(honest.receive(0).size() == 1, "the honest client gets its frame, and no other");
    expect(std::ranges::count(host->sent, outgoing) >= 1, "the honest client's frame leaves");
    for (const test::Bytes& frame : host->sent) {
      expect(std::equal(frame.begin() + 6, frame.begin() + 12, outgoing.begin() + 6),
             "every frame leaves with the port's MAC address");
    }
    honest.receive(sharing::kLocalRings);
  }
  expect(host->pool.in_use() <= 32, "the server leaks no buffer");
}

std::vector<std::string> client_steps() {
  const auto host = std::make_unique<test::ServedHost>();
  const test::Bytes frame = host->write(host->outward(test::qp_in(2)));
  std::vector<std::string> seeds(2);
  for (uint8_t pair = 0; pair < 2; ++pair) {
    for (uint8_t action = 0; action < kActions; ++action) {
      std::string step{static_cast<char>(action), static_cast<char>(frame.size() + pair)};
      step.append(frame.begin(), frame.end()).resize(2 + kStepBytes);
      seeds[pair] += step;
    }
  }
  return seeds;
}

}  // namespace

const FuzzTarget kServedClient{"client", play_client, client_steps};

}  // namespace mrc::fuzz
