// The tools' TCP exchange, and a process's control socket.
#include <mrc_ext.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "control/client/controller.hpp"
#include "fuzz/targets.hpp"
#include "perf/write/handshake.hpp"
#include "perf/write/report.hpp"

namespace mrc::fuzz {
namespace {

void send_and_finish(int socket, Input input) {
  send(socket, input.data(), std::min<size_t>(input.size(), 65536), MSG_NOSIGNAL);
  shutdown(socket, SHUT_WR);
}

perf::Options default_options() {
  const char* name = "mrc_write_bw";
  return *perf::parse_options(perf::Tool::kBandwidth, 1, &name);
}

perf::Side own_side() { return {"link", 4096, 128, 512, 1, false, "", {{}, {7}, 1}}; }

// The channel, and the socket at its other end.
std::pair<perf::ControlChannel, UniqueFd> connected_channel() {
  std::array<int, 2> ends{};
  expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0,
         "there are sockets");
  return {perf::ControlChannel(UniqueFd{ends[0]}, "client"), UniqueFd(ends[1])};
}

void read_exchange(Input input) {
  auto [channel, theirs] = connected_channel();
  send_and_finish(theirs.get(), input);
  static const perf::Options kOptions = default_options();
  try {
    perf::Side peer = greet(channel, kOptions, own_side());
    exchange_queues(channel, own_side(), peer);
    expect(peer.queue_pairs.qpns.size() == 1 && peer.largest_mtu >= 256, "the peer's terms fit");
    channel.receive("ready");
    print_row(kOptions, 64, {channel.receive("figures").get<perf::Figures>()});
    perf::counters_as_json(channel.receive("totals").get<perf::Counters>()).dump();
  } catch (const perf::Json::exception&) {
    return;  // the tools report it as a peer that talks nonsense
  } catch (const std::out_of_range&) {
    return;  // likewise, a figure that is missing
  }
}

// What we say to a peer that says nothing.
std::string own_hello() {
  auto [channel, theirs] = connected_channel();
  send_and_finish(theirs.get(), {});
  try {
    greet(channel, default_options(), own_side());
  } catch (const Error&) {
    std::array<char, 4096> line{};
    expect(recv(theirs.get(), line.data(), line.size() - 1, 0) > 0, "we said hello");
    return line.data();
  }
  return "";
}

std::vector<std::string> exchanges() {
  const std::string whole = own_hello() + R"(mrc-alive null
mrc-queues {"gid":[253,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1],"qpns":[1],"psn":1,"address":8,"key":9,"seed":3}
mrc-ready null
mrc-figures {"n_iterations":5,"MsgRate":1.5,"BW_peak":2,"BW_average":1}
mrc-totals {"packets_sent":1,"plane1.packets_sent":2,"drop.bad_icrc":3}
)";
  read_exchange({reinterpret_cast<const uint8_t*>(whole.data()), whole.size()});
  return {whole, "mrc-failed \"no\\u001b\"\n"};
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
      R"({"do":"check-path","peer":"fd00::9","plane":1,"payload":64,"probes":2,"timeout_ms":1})",
      R"({"do":"events","since":0})",
      R"({"do":"inquire","probe":true,"dscp":1,"timeout":9,"questions":[{"to":"fd00::1","ev":"p0/7","mode":4,"status":0}]})",
      follow.dump()};
  for (std::string& line : lines) line += '\n';
  return lines;
}

}  // namespace

const FuzzTarget kExchange{"exchange", read_exchange, exchanges};
const FuzzTarget kControl{"control", call_owner, requests};

}  // namespace mrc::fuzz
