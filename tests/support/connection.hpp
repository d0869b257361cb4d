// Connected QPs for unit tests, which run on a Testbed in virtual time. A Connection is a pair of
// real QPs. An Impostor replaces one of the two, so that a test can send hand-made packets.
#pragma once

#include <optional>
#include <vector>

#include "support/testbed.hpp"
#include "wire/frame_writer.hpp"

namespace mrc::test {

// The attributes of a test QP, and of its CQ and memory region.
struct Terms {
  transport::Ordering ordering = transport::Ordering::kMrc;
  ibv_mtu mtu = IBV_MTU_1024;
  uint32_t first_psn = 1000;
  size_t memory = 1 << 20;
  unsigned access = IBV_ACCESS_REMOTE_WRITE;
  size_t cq_entries = 4096;
  uint8_t timeout = 14;
  uint8_t rnr_retry = 7;
  mrc_qp_attr mrc{};
  unsigned mrc_mask = 0;
  unsigned qp_access = IBV_ACCESS_REMOTE_WRITE;
  // These are max_rd_atomic and max_dest_rd_atomic.
  uint8_t read_depth = 16;
  uint8_t responder_depth = 16;
  uint8_t min_rnr_timer = 0;
  uint32_t receive_sges = 1;
  ibv_qp_type type = IBV_QPT_RC;
  transport::PostedReceives* shared_receives = nullptr;
};

// Returns the terms of a QP from ibv_create_qp that allows every operation. Its RNR timer is 640
// us.
inline Terms plain_terms() {
  constexpr unsigned kRemote =
      IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  return {.ordering = transport::Ordering::kRc,
          .memory = 1 << 17,
          .access = kRemote | IBV_ACCESS_LOCAL_WRITE,
          .qp_access = kRemote,
          .min_rnr_timer = 12,
          .receive_sges = 4};
}

// One QP with a CQ and a registered buffer of its own.
class End : NonMovable {
 public:
  static constexpr transport::DomainId kDomain{1};
  static constexpr uint64_t kIova = 0x100000;

  End(Testbed& testbed, int number, const Terms& terms);

  // Takes the QP as far as `last`, which is RTR or RTS.
  void connect(const wire::IpAddress& address, uint32_t peer_qpn, ibv_qp_state last = IBV_QPS_RTS);
  // Changes the QP's state, and returns 0 or an errno value.
  int move_to(ibv_qp_state state);
  uint32_t qpn() const { return qp->protocol().number(); }
  ibv_qp_state state() const { return qp->protocol().state(); }

  // Returns a signalled write from `offset` in this end's memory to the same offset in `peer`'s.
  // The wr_ids count up from 0. The request's SGE is valid until the next call.
  ibv_send_wr write_to(const End& peer, size_t offset, uint32_t length);
  // Acts like write_to() for a SEND or a READ.
  ibv_send_wr request_to(const End& peer, ibv_wr_opcode opcode, size_t offset, uint32_t length);
  // Returns an atomic on the word at `offset` of `peer`, whose result goes to `result` here.
  ibv_send_wr atomic_on(const End& peer, ibv_wr_opcode opcode, size_t offset, size_t result,
                        uint64_t compare_add, uint64_t swap = 0);
  ibv_sge element(size_t offset, uint32_t length) const {
    return {kIova + offset, length, region ? region->key() : 0};
  }
  uint64_t& word_at(size_t offset) { return *reinterpret_cast<uint64_t*>(&memory.at(offset)); }
  int post(const ibv_send_wr& request) { return qp->post_all({&request, 1}, bed.now()); }
  void post_receives(int count);
  // Posts a receive to the QP or to its SRQ. The wr_ids count up from 0.
  int post_receive(std::vector<ibv_sge> list);
  // Moves the CQ's completions to `sent` and `received`.
  void poll();

  Testbed& bed;
  TestNode& node;
  const Terms terms;
  Bytes memory;
  std::optional<transport::MemoryRegion> region;
  transport::CompletionQueue cq;
  std::optional<engine::ScheduledQp> qp;
  std::vector<ibv_wc> sent;
  std::vector<ibv_wc> received;
  std::vector<ibv_event_type> events;

 private:
  ibv_sge piece_{};
  uint64_t writes_ = 0;
  uint64_t receives_ = 0;
};

// Two connected ends: `a` is on node 0 and `b` is on node 1. The memory of `a` starts with random
// bytes that are never zero, and the memory of `b` starts with zeros.
struct Connection : NonMovable {
  explicit Connection(const Terms& terms = {}, const TestFabric& fabric = {})
      : Connection(terms, terms, fabric) {}
  Connection(const Terms& of_a, const Terms& of_b, const TestFabric& fabric = {});

  // Runs until `a` has `count` send completions in total. Returns false if the time runs out.
  bool complete(size_t count, Duration at_most = 10s);
  // Returns whether this range of the memory of `b` equals the same range of `a`.
  bool arrived(size_t offset, size_t length) const;
  // Returns whether this range of the memory of `b` is still zero.
  bool untouched(size_t offset, size_t length) const;

  Testbed bed;
  End a;
  End b;
};

// Sends hand-made packets to `victim` in the name of `played`. Every frame that the testbed's
// engines send is recorded in `flights` instead of being delivered.
class Impostor : NonMovable {
 public:
  struct Write {
    wire::Opcode opcode = wire::Opcode::kWriteOnly;
    int32_t packet = 0;  // This is the offset from the QP's first PSN.
    uint64_t offset = 0;
    uint32_t length = 8;
    std::optional<uint32_t> message_length;
    std::optional<uint32_t> key;
    uint8_t flags = wire::Bth::kAckRequest;
    uint8_t fill = 0xAB;
    std::optional<wire::Tseth> time;
    // The RETH has this address in place of that of `offset`.
    std::optional<uint64_t> address;
    // This is the METH's RQMSN or read number.
    uint16_t number = 0;
  };

  Impostor(End& played, End& victim);

  Flight build(size_t body_size, const std::function<void(wire::FrameWriter&)>& write) const;
  Flight make(const Write& write) const;
  template <typename Header>
  Flight make(wire::Opcode opcode, wire::Psn psn, const Header& header) const {
    return build(sizeof header, [&](wire::FrameWriter& writer) {
      writer.start(opcode, psn);
      writer.append<Header>() = header;
    });
  }
  Flight ack(int32_t packet, wire::Syndrome syndrome = wire::Syndrome::kAck) const;
  Flight nack(int32_t packet, wire::NackReason reason, bool of_resend = false) const;

  // Delivers the frame, and gives the victim 10 us to answer.
  void send(const Flight& flight);
  void send(const Write& write) { send(make(write)); }
  // Returns the recorded packets with this opcode, oldest first.
  std::vector<wire::Packet> heard(wire::Opcode opcode) const;
  wire::Psn psn(int32_t packet) const { return wire::Psn(victim_.terms.first_psn) + packet; }

  wire::Route route;
  wire::PathBits path{.entropy = {0x1234, 0xC001}};
  std::vector<Flight> flights;

 private:
  End& victim_;
  int from_;
};

}  // namespace mrc::test
