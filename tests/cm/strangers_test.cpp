// What arrives on rdma_cm's sockets is untrusted.
#include <sys/socket.h>

#include <vector>

#include "api/cm/message.hpp"
#include "base/files.hpp"
#include "cm/fixture.hpp"
#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

void send_text(const UniqueFd& socket, std::string_view text) {
  REQUIRE(send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text));
}

bool gets_closed(const UniqueFd& socket) {
  for (std::array<char, 512> bytes{}; is_readable(socket.get(), 60'000);) {
    if (recv(socket.get(), bytes.data(), bytes.size(), 0) <= 0) return true;
  }
  return false;
}

std::string bytes_of(const cm::Message& message) {
  return {reinterpret_cast<const char*>(&message), sizeof message};
}

}  // namespace

TEST_CASE("a listener's program hears nothing of junk, or of a request from another link") {
  const CmChannel server;
  const CmId listener = server.listen();
  cm::Message foreign{.kind = cm::Kind::kRequest,
                      .path_mtu = IBV_MTU_1024,
                      .gid = wire::IpAddress::from_v4({10, 0, 0, 1})};
  foreign.port.set(port_of(listener));
  for (const std::string& junk :
       {std::string("GET / HTTP/1.0\r\n"), std::string("MRCM\x02"), bytes_of(foreign),
        bytes_of({.kind = cm::Kind::kReady}), bytes_of({.kind = cm::Kind::kRequest})}) {
    const UniqueFd stranger = stranger_at(port_of(listener));
    send_text(stranger, junk);
    CHECK(gets_closed(stranger));
  }
  CHECK_FALSE(server.has_event());
}

TEST_CASE("slow strangers hold few descriptors, keep nobody out, and are dropped in time") {
  const CmChannel server;
  const CmChannel client;
  const CmId listener = server.listen();
  const CmId active = client.resolve(port_of(listener));
  const size_t descriptors = names_in("/proc/self/fd").size();
  std::vector<UniqueFd> strangers;
  for (int i = 0; i < 200; ++i)
    send_text(strangers.emplace_back(stranger_at(port_of(listener))), "MR");
  rdma_conn_param request{};
  REQUIRE(rdma_connect(active.get(), &request) == 0);
  const CmId passive(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  CHECK(names_in("/proc/self/fd").size() <= descriptors + strangers.size() + 33);
  CHECK(gets_closed(strangers.back()));
}

TEST_CASE("a server that is not ours is a refusal") {
  const UniqueFd impostor(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  REQUIRE(bind(impostor.get(), generic(address), size) == 0);
  REQUIRE(listen(impostor.get(), 1) == 0);
  getsockname(impostor.get(), generic(address), &size);
  const CmChannel client;
  const CmId active = client.resolve(ntohs(address.sin_port) - kPortOffset);
  rdma_conn_param request{};
  REQUIRE(rdma_connect(active.get(), &request) == 0);
  const UniqueFd accepted(accept(impostor.get(), nullptr, nullptr));
  const std::string receipt = bytes_of({.kind = cm::Kind::kReceipt});
  // Receipts without end would put off the deadline for ever.
  send_text(accepted, GENERATE_COPY(std::string("SSH-2.0"), receipt + receipt,
                                    bytes_of({.kind = cm::Kind::kReply})));
  CHECK(client.expect(RDMA_CM_EVENT_REJECTED).status == 31);
}
