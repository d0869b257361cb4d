// Calls on two connected QPs, mixed with what a hostile link or peer can do to their packets.
#include <algorithm>
#include <array>
#include <cstring>

#include "fuzz/targets.hpp"
#include "support/connection.hpp"
#include "wire/icrc.hpp"

namespace mrc::fuzz {
namespace {

constexpr size_t kMemory = 8192;

class Script {
 public:
  explicit Script(Input input)
      : input_(input), c_(terms(shared_of_a_), terms(shared_of_b_), fabric()) {
    c_.bed.tamper = [this](test::Flight& flight) {
      if (seen_.size() < 256) seen_.push_back(flight);
      flight.lost = (losses_ >> (++flights_ % 8) & 1) != 0;
      flight.delay += flight.plane * skew_ * 1us;
    };
  }

  void run() {
    for (int steps = 0; !input_.empty() && steps < 200; ++steps) step();
    for (test::End* end : {&c_.a, &c_.b}) end->move_to(IBV_QPS_ERR);
    c_.bed.run_for(1ms);
    for (const int side : {0, 1}) {
      end(side).poll();
      expect(std::ranges::equal(end(side).sent, posted_[side], {}, &ibv_wc::wr_id),
             "each request completes once, in order");
      expect(frozen_[side].empty() || frozen_[side] == end(side).memory,
             "deregistered memory is left alone");
    }
    if (forged_ || !frozen_[0].empty() || written_.size() > 1) return;
    for (const auto& [offset, length] : written_) {
      expect(c_.a.sent.back().status != IBV_WC_SUCCESS || c_.arrived(offset, length),
             "a completed write has arrived");
    }
  }

 private:
  uint8_t byte() {
    if (input_.empty()) return 0;
    return std::exchange(input_, input_.subspan(1))[0];
  }
  uint32_t word() {
    const uint32_t high = byte();
    return high << 8 | byte();
  }
  test::End& end(int side) { return side == 0 ? c_.a : c_.b; }

  test::Terms terms(transport::PostedReceives& shared) const {
    const uint8_t bits = input_.empty() ? 0 : input_[0];
    return {.ordering = (bits & 8) != 0 ? transport::Ordering::kMrc : transport::Ordering::kRc,
            .mtu = IBV_MTU_256,
            .first_psn = (bits & 16) != 0 ? 0xFFFFF0U : 1000U,
            .memory = kMemory,
            .access = test::plain_terms().access,
            .cq_entries = 512,
            .timeout = 8,
            .rnr_retry = static_cast<uint8_t>((bits & 32) != 0 ? 7 : 0),
            .qp_access = test::plain_terms().qp_access,
            .read_depth = 4,
            .responder_depth = 2,
            .min_rnr_timer = 1,
            .receive_sges = 2,
            .shared_receives = (bits & 64) != 0 ? &shared : nullptr};
  }
  test::TestFabric fabric() const {
    return {.planes = 2, .deferred_capacity = input_.size() % 2 == 0 ? 64U : 2U};
  }

  void step() {
    const uint8_t action = byte();
    const int side = action >> 7;
    switch (action % 8) {
      case 0:
      case 1: return post(side, static_cast<ibv_wr_opcode>((action >> 3 & 6) | (action & 1)));
      case 2: return (action & 8) != 0 ? post_receive(side) : end(side).post_receives(1);
      case 3: return c_.bed.run_for(byte() * ((action & 8) != 0 ? 50us : 1us));
      case 4:
        losses_ = byte();
        skew_ = byte();
        return;
      case 5:
      case 6: return inject(action);
      default:
        if ((action & 8) != 0) return static_cast<void>(end(side).move_to(IBV_QPS_ERR));
        end(side).region.reset();
        if (frozen_[side].empty()) frozen_[side] = end(side).memory;
    }
  }

  void post_receive(int side) {
    const ibv_sge first = end(side).element(word() % kMemory, word() % 1024);
    end(side).post_receive({first, end(side).element(0, 2048)});
  }

  void post(int side, ibv_wr_opcode opcode) {
    const uint32_t offset = word() % (kMemory + 8);
    const uint32_t length = word() % 2048;
    if (!end(side).region) return;
    const ibv_send_wr request =
        opcode > IBV_WR_RDMA_READ
            ? end(side).atomic_on(end(1 - side), opcode, offset & ~6U, length, 1)
            : end(side).request_to(end(1 - side), opcode, offset, length);
    if (end(side).post(request) != 0) return;
    posted_[side].push_back(request.wr_id);
    forged_ |= side == 1 || opcode > IBV_WR_RDMA_WRITE_WITH_IMM;
    if (side == 0) written_.emplace_back(offset, length);
  }

  // An earlier frame again, perhaps trimmed or marked, or changed and with its iCRC made right.
  void inject(uint8_t action) {
    if (seen_.empty()) return;
    test::Flight flight = seen_[byte() % seen_.size()];
    if ((action & 8) != 0) flight.set_traffic_class(wire::TrafficClass{byte()});
    if (action % 8 == 6) {
      constexpr size_t kInner = sizeof(wire::EthernetHeader) + sizeof(wire::Ipv6Header);
      constexpr size_t kBth = kInner + sizeof(wire::Ipv6Header) + sizeof(wire::UdpHeader);
      test::Bytes& bytes = flight.bytes;
      for (int changes = 1 + (action >> 4 & 3); changes > 0; --changes) {
        const size_t at = kBth + byte() % (bytes.size() - kBth);
        bytes[at] += byte();
      }
      const uint32_t sum = wire::icrc(&bytes[kInner], bytes.size() - kInner - wire::kIcrcSize);
      std::memcpy(&bytes[bytes.size() - sizeof sum], &sum, sizeof sum);
      forged_ = true;
    }
    c_.bed.launch(flight);
  }

  Input input_;
  transport::PostedReceives shared_of_a_{{16, 2}, test::End::kDomain};
  transport::PostedReceives shared_of_b_{{16, 2}, test::End::kDomain};
  test::Connection c_;
  std::vector<test::Flight> seen_;
  std::array<std::vector<uint64_t>, 2> posted_;
  std::array<test::Bytes, 2> frozen_;
  std::vector<std::pair<uint32_t, uint32_t>> written_;
  bool forged_ = false;  // so that the memories may rightly differ
  uint8_t losses_ = 0;
  uint8_t skew_ = 0;
  unsigned flights_ = 0;
};

std::vector<std::string> scripts() {
  std::vector<std::string> all;
  Random random(1);
  for (int i = 0; i < 16; ++i) {
    std::string& script = all.emplace_back("\x82\x82\x01\x01\x01\x03\x09\x03\x20");
    while (script.size() < 80) script += static_cast<char>(random.next());
  }
  // These post a receive with a list, a SEND, a READ and an atomic, and then let them run.
  for (int i = 0; i < 16; ++i) {
    std::string& script = all.emplace_back(i % 2 == 0 ? "\x22" : "\x62");
    script +=
        "\x8a\x01\x01\x01\x01\x10\x01\x01\x03\x01\x20\x01\x01\x03\x01\x30\x01\x08\x01\x01\x03\x08";
    while (script.size() < 80) script += static_cast<char>(random.next());
  }
  return all;
}

}  // namespace

const FuzzTarget kQp{"qp", [](Input input) { Script(input).run(); }, scripts};

}  // namespace mrc::fuzz
