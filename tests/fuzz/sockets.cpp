// The tools' TCP lines, and a process's control socket.
#include <mrc_ext.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cstdlib>

#include "control/controller.hpp"
#include "fuzz/targets.hpp"
#include "perf/control_channel.hpp"

namespace mrc::fuzz {
namespace {

void send_and_finish(int socket, Input input) {
  send(socket, input.data(), std::min<size_t>(input.size(), 65536), MSG_NOSIGNAL);
  shutdown(socket, SHUT_WR);
}

void read_exchange(Input input) {
  std::array<int, 2> ends{};
  expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0,
         "there are sockets");
  const UniqueFd theirs(ends[0]);
  perf::ControlChannel channel(UniqueFd{ends[1]}, "client");
  send_and_finish(theirs.get(), input);
  try {
    for (const char* kind : {"hello", "queues", "ready"}) channel.receive(kind);
  } catch (const perf::Json::exception&) {
    return;  // the tools report it as a peer that talks nonsense
  }
}

std::vector<std::string> exchanges() {
  return {"mrc-hello {\"mtu\":4096}\nmrc-alive null\nmrc-queues {\"qpns\":[1,2]}\nmrc-ready null\n",
          "mrc-failed \"no\\u001b\"\n"};
}

// This process's own device, on a link of its own.
const control::Target& started_device() {
  static const control::Target kTarget = [] {
    setenv("MRC_CONFIG", "default", 1);
    setenv("MRC_LINK", fmt::format("fuzz-{}", getpid()).c_str(), 1);
    setenv("MRC_STATE_DIR", "/nonexistent", 1);
    int count = 0;
    ibv_device** list = ibv_get_device_list(&count);
    static ibv_context* const verbs = ibv_open_device(list[count - 1]);
    ibv_free_device_list(list);
    mrc_ext_device_info info{};
    expect(mrc_ext_query_device(verbs, &info, sizeof info) == 0, "the device starts");
    return control::Target::current();
  }();
  return kTarget;
}

void call_owner(Input input) {
  std::string text(text_of(input));
  if (const size_t at = text.find("FILE"); at != std::string::npos)
    text.replace(at, 4, R"(\")" + started_device().state_file().string() + R"(\")");
  auto owner = find_owner(started_device());
  expect(owner.has_value(), "the process still listens");
  send_and_finish(owner->fd(), {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
  while (!owner->receive(20ms).is_null()) continue;
}

std::vector<std::string> requests() {
  control::Json follow{
      {"do", "follow"}, {"file", "FILE"}, {"state", control::Json::parse(kState.seeds()[0])}};
  std::vector<std::string> lines{
      R"({"do":"identify"})",
      R"({"do":"status","most_qps":4})",
      R"({"do":"profiles"})",
      R"({"do":"start-map","every_t1":true,"patience":9})",
      R"({"do":"take-map","least_pairs":1})",
      R"({"do":"try-plane","peer":null,"plane":1,"payload":64})",
      R"({"do":"events","since":0})",
      R"({"do":"inquire","probe":true,"dscp":1,"timeout":9,"questions":[{"to":"fd00::1","ev":"p0/7","mode":4,"status":0}]})",
      follow.dump()};
  for (std::string& line : lines) line += '\n';
  return lines;
}

}  // namespace

const Target kExchange{"exchange", read_exchange, exchanges};
const Target kControl{"control", call_owner, requests};

}  // namespace mrc::fuzz
