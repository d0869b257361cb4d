// Posts requests with bad keys, lengths and states on a verbs device, and prints a line for each
// case, so that two devices can be compared.
// usage: edge_cases DEVICE GID_INDEX SETTLING_MS
#include <fmt/format.h>

#include <functional>
#include <string_view>

#include "edge_cases/pair.hpp"

using namespace mrc::edge;

namespace {

class Cases {
 public:
  explicit Cases(const Port& port) : port_(port) {}

  void run() {
    for (const auto& [name, opcode] : {std::pair{"WRITE", IBV_WR_RDMA_WRITE},
                                       {"WRITE_WITH_IMM", IBV_WR_RDMA_WRITE_WITH_IMM},
                                       {"SEND", IBV_WR_SEND},
                                       {"READ", IBV_WR_RDMA_READ},
                                       {"COMPARE_SWAP", IBV_WR_ATOMIC_CMP_AND_SWP},
                                       {"FETCH_ADD", IBV_WR_ATOMIC_FETCH_AND_ADD}}) {
      name_ = name;
      opcode_ = opcode;
      local_faults();
      opcode == IBV_WR_SEND ? receive_faults() : remote_faults();
      if (opcode >= IBV_WR_RDMA_READ) read_faults();
    }
    states_and_flushes();
    datagrams();
  }

 private:
  // Changes a valid request, and the receive that is posted for it.
  using Spoil = std::function<void(Pair&, ibv_send_wr&, ibv_sge& receive)>;

  void report(const char* what, Pair& pair) const {
    fmt::print("{}, {}: {}\n", name_, what, pair.outcome());
    std::fflush(stdout);
  }
  void one(const char* what, const Spoil& spoil, const Setup& requester = {},
           const Setup& responder = {}) const {
    Pair pair(port_, requester, responder);
    ibv_send_wr request = pair.request(opcode_);
    ibv_sge receive = pair.responder.element(1024);
    if (spoil) spoil(pair, request, receive);
    const bool takes_receive = opcode_ == IBV_WR_SEND || opcode_ == IBV_WR_RDMA_WRITE_WITH_IMM;
    if (takes_receive && receive.addr != 0) pair.post_receive(receive);
    pair.post(request);
    report(what, pair);
  }
  uint32_t& rkey_of(ibv_send_wr& request) const {
    return opcode_ > IBV_WR_RDMA_READ ? request.wr.atomic.rkey : request.wr.rdma.rkey;
  }

  void local_faults() const {
    one("valid", {});
    one("responder in RTR", {}, {}, {.state = IBV_QPS_RTR});
    one("requester in ERR", {}, {.state = IBV_QPS_ERR});
    one("bad lkey", [](Pair& pair, auto&...) { pair.local.lkey ^= 0x5500; });
    one("lkey of another PD", [](Pair& pair, auto&...) { pair.local = pair.responder.element(8); });
    one("beyond the local region", [](Pair& pair, auto&...) { pair.local.addr += kRegionSize; });
    one("too many elements", [](Pair&, ibv_send_wr& request, auto&) {
      static std::array<ibv_sge, 40> many{};
      request.sg_list = many.data();
      request.num_sge = many.size();
    });
  }

  void remote_faults() const {
    one("bad rkey", [&](Pair&, ibv_send_wr& request, auto&) { rkey_of(request) ^= 0x5500; });
    one("rkey of another PD", [&](Pair& pair, ibv_send_wr& request, auto&) {
      request.wr.rdma.remote_addr = pair.local.addr;
      rkey_of(request) = pair.requester.region->rkey;
    });
    one("beyond the remote region",
        [](Pair&, ibv_send_wr& request, auto&) { request.wr.rdma.remote_addr += kRegionSize; });
    one("region without the right", {}, {}, {.region_access = IBV_ACCESS_LOCAL_WRITE});
    one("QP without the right", {}, {}, {.qp_access = 0});
    if (opcode_ > IBV_WR_RDMA_READ) return;
    one("no bytes and a bad rkey", [&](Pair&, ibv_send_wr& request, auto&) {
      request.num_sge = 0;
      rkey_of(request) ^= 0x5500;
    });
    if (opcode_ == IBV_WR_RDMA_WRITE_WITH_IMM)
      one("no receive", [](Pair&, auto&, ibv_sge& receive) { receive = {}; });
  }

  void receive_faults() const {
    one("no receive", [](Pair&, auto&, ibv_sge& receive) { receive = {}; });
    one("no bytes", [](Pair&, ibv_send_wr& request, auto&) { request.num_sge = 0; });
    one("short receive", [](Pair&, auto&, ibv_sge& receive) { receive.length = 4; });
    one("receive with a bad lkey", [](Pair&, auto&, ibv_sge& receive) { receive.lkey ^= 0x5500; });
    one("receive beyond its region",
        [](Pair&, auto&, ibv_sge& receive) { receive.addr += kRegionSize; });
    one("receive without local write", {}, {}, {.region_access = 0});
    one("inline with a bad lkey", [](Pair& pair, ibv_send_wr& request, auto&) {
      request.send_flags |= IBV_SEND_INLINE;
      pair.local.lkey = 0;
    });
    one("too much inline data", [](Pair& pair, ibv_send_wr& request, auto&) {
      request.send_flags |= IBV_SEND_INLINE;
      pair.local.length = 1000;
    });
    one("SRQ", {}, {}, {.has_srq = true});
    one("empty SRQ", [](Pair&, auto&, ibv_sge& receive) { receive = {}; }, {}, {.has_srq = true});
  }

  void read_faults() const {
    one("result without local write", {}, {.region_access = 0});
    one("responder without read depth", {}, {}, {.read_depth = 0});
    if (opcode_ == IBV_WR_RDMA_READ) return;
    one("misaligned", [](Pair&, ibv_send_wr& request, auto&) { ++request.wr.atomic.remote_addr; });
    one("4 bytes", [](Pair& pair, auto&...) { pair.local.length = 4; });
  }

  void states_and_flushes() {
    name_ = "SEND";
    opcode_ = IBV_WR_SEND;
    one("requester in RESET", {}, {.state = IBV_QPS_RESET});
    one("requester in INIT", {}, {.state = IBV_QPS_INIT});
    one("requester in RTR", {}, {.state = IBV_QPS_RTR});
    one("responder in ERR", {}, {}, {.state = IBV_QPS_ERR});

    name_ = "Several";
    Pair faulty(port_, {}, {});
    faulty.post_receive(faulty.responder.element(8));
    ibv_send_wr bad = faulty.request(IBV_WR_RDMA_WRITE);
    bad.wr.rdma.rkey ^= 0x5500;
    bad.send_flags = 0;
    for (const ibv_send_wr& request :
         {faulty.request(IBV_WR_RDMA_READ), bad, faulty.request(IBV_WR_SEND)})
      faulty.post(request);
    report("an unsignalled fault behind a READ", faulty);

    for (const bool has_srq : {false, true}) {
      Pair flushed(port_, {}, {.has_srq = has_srq});
      for (int i = 0; i < 2; ++i) flushed.post_receive(flushed.responder.element(8));
      flushed.responder.move_to(IBV_QPS_ERR);
      report(has_srq ? "an SRQ's receives in ERR" : "receives in ERR", flushed);
    }
  }

  void datagrams() {
    name_ = "UD";
    const auto datagram = [&](const char* what, const Spoil& spoil) {
      one(what, spoil, {.type = IBV_QPT_UD}, {.type = IBV_QPT_UD});
    };
    datagram("valid", {});
    datagram("wrong Q_Key",
             [](Pair&, ibv_send_wr& request, auto&) { ++request.wr.ud.remote_qkey; });
    datagram("the QP's own Q_Key",
             [](Pair&, ibv_send_wr& request, auto&) { request.wr.ud.remote_qkey = 1U << 31; });
    datagram("no receive", [](Pair&, auto&, ibv_sge& receive) { receive = {}; });
    datagram("short receive", [](Pair&, auto&, ibv_sge& receive) { receive.length = 44; });
    datagram("receive with a bad lkey",
             [](Pair&, auto&, ibv_sge& receive) { receive.lkey ^= 0x5500; });
    datagram("bad lkey", [](Pair& pair, auto&...) { pair.local.lkey ^= 0x5500; });
    datagram("longer than the MTU", [](Pair& pair, auto&...) { pair.local.length = 5000; });
  }

  Port port_;
  const char* name_ = nullptr;
  ibv_wr_opcode opcode_{};
};

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("usage: edge_cases DEVICE GID_INDEX SETTLING_MS");
  ibv_device** device = ibv_get_device_list(nullptr);
  while (device != nullptr && *device != nullptr &&
         ibv_get_device_name(*device) != std::string_view(words[1]))
    ++device;
  ibv_context* context =
      device != nullptr && *device != nullptr ? ibv_open_device(*device) : nullptr;
  if (context == nullptr) throw std::invalid_argument("that device cannot be opened");
  Cases({context, std::stoi(words[2]), std::chrono::milliseconds(std::stoi(words[3]))}).run();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "edge_cases: %s\n", error.what());
  return 1;
}
