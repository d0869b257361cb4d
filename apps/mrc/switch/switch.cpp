#include "mrc/switch/switch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "base/unique_fd.hpp"
#include "common/output.hpp"
#include "common/stop_signal.hpp"
#include "mrc/plan/host_config.hpp"
#include "mrc/switch/live_switch.hpp"

namespace mrc::cli {
namespace {

constexpr size_t kMostPorts = 32;  // DPDK is usually built with this limit.
constexpr size_t kMostLiveCables = 1 << 20;
constexpr const char* kCommands =
    "down|silent|flap|mend|load NAME, loss NAME 1%, rate NAME 25G, quit";

Instant clock_time() { return std::chrono::steady_clock::now(); }

// Owns the switch's memif sockets. A lock file keeps a second switch off them, and the destructor
// removes them.
class Sockets : NonMovable {
 public:
  Sockets()
      : lock_path_(switch_socket({}) + ".lock"),
        lock_(open(lock_path_.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600)) {
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
      throw Error(EBUSY, "another mrc switch is running; end it, or set MRC_LINK to another name");
  }
  ~Sockets() {
    for (const std::string& path : paths_) unlink(path.c_str());
    unlink(lock_path_.c_str());
  }

  std::string device_for(fabric::Node host) {
    unlink(paths_.emplace_back(switch_socket(host)).c_str());
    return fmt::format("net_memif_mrc{},role=server,rsize=8,socket-abstract=no,socket={}",
                       paths_.size(), paths_.back());
  }

 private:
  std::string lock_path_;
  UniqueFd lock_;
  std::vector<std::string> paths_;
};

std::vector<LiveSwitch::Attachment> attach(const fabric::Topology& topology,
                                           const SwitchOptions& options, Sockets& sockets) {
  std::set<uint32_t> hosts(options.hosts.begin(), options.hosts.end());
  for (uint32_t host = 0;
       options.hosts.empty() && host < std::min<size_t>(topology.hosts, kMostPorts + 1); ++host)
    hosts.insert(host);
  if (hosts.size() * topology.planes > kMostPorts || *hosts.rbegin() >= topology.hosts) {
    throw Error(EINVAL, "name up to {} of the hosts 0 to {} with --hosts, as in --hosts 0,{}",
                kMostPorts / topology.planes, topology.hosts - 1, topology.hosts - 1);
  }
  std::vector<std::string> unused = options.ports;
  std::vector<LiveSwitch::Attachment> attachments;
  for (const uint32_t host : hosts) {
    for (path::Plane plane = 0; plane < topology.planes; ++plane) {
      const fabric::Node node{fabric::Tier::kHost, plane, host};
      const std::string start = node.name() + "=";
      const auto given = std::find_if(unused.begin(), unused.end(), [&](const std::string& text) {
        return text.starts_with(start);
      });
      attachments.push_back(
          {node, given != unused.end() ? given->substr(start.size()) : sockets.device_for(node)});
      if (given != unused.end()) unused.erase(given);
    }
  }
  if (!unused.empty())
    throw Error(EINVAL,
                "--port: '{}' is not an attached host's port and its device, as in p0.h0=eth1",
                unused[0]);
  return attachments;
}

// Carries out one command from the standard input, and returns the reply to print.
std::string obey(const std::string& line, const fabric::Topology& topology,
                 fabric::Network& network) {
  using Kind = fabric::Fault::Kind;
  std::string verb;
  std::string value;
  fabric::Fault fault;
  std::istringstream(line) >> verb >> fault.target >> value;
  const auto kind = config::one_of<Kind>({{"down", Kind::kDown},
                                          {"silent", Kind::kSilent},
                                          {"flap", Kind::kFlap},
                                          {"loss", Kind::kLoss},
                                          {"rate", Kind::kRate}})(verb);
  if (!kind && verb != "mend" && verb != "load")
    return fmt::format("error: the commands are {}", kCommands);
  fault.cables = fabric::cables_named(topology, fault.target);
  if (fault.cables.empty())
    return fmt::format("error: '{}' is not {}", fault.target, fabric::kElementNames);

  if (verb == "mend") {
    network.mend(fault.cables, clock_time());
    return fault.target + " is mended";
  }
  if (verb == "load") {
    uint64_t packets = 0;
    uint64_t lost = 0;
    for (size_t link = 0; link < 2 * fault.cables.size(); ++link) {
      packets += network.load(fault.cables[link / 2], link % 2 == 1).data_packets;
      lost += network.load(fault.cables[link / 2], link % 2 == 1).lost;
    }
    return fmt::format("{}: its links were given {} data packets, and lost {} frames", fault.target,
                       packets, lost);
  }
  fault.kind = *kind;
  const auto number = kind == Kind::kLoss   ? config::parse_probability(value)
                      : kind == Kind::kRate ? config::parse_rate(value)
                                            : 0;
  if (!number) return fmt::format("error: the commands are {}", kCommands);
  fault.value = *number;
  network.schedule(fault, clock_time());
  return fault.describe();
}

// Reads whole lines from the standard input, and never blocks.
class CommandLines {
 public:
  std::optional<std::string> next() {
    constexpr size_t kLongestLine = 4096;
    char letter = 0;
    for (pollfd input{STDIN_FILENO, POLLIN, 0};
         poll(&input, 1, 0) == 1 && read(STDIN_FILENO, &letter, 1) == 1;) {
      if (letter == '\n' || line_.size() == kLongestLine) return std::exchange(line_, {});
      line_ += letter;
    }
    return std::nullopt;
  }

 private:
  std::string line_;
};

}  // namespace

int run_switch(const SwitchOptions& options) {
  const fabric::FabricFile file(options.file);
  const fabric::Topology& topology = file.fabric.topology;
  if (topology.cables() > kMostLiveCables) {
    throw Error(EINVAL, "{} has {} links, and a live fabric may have {}; use fewer hosts",
                options.file, topology.cables(), kMostLiveCables);
  }
  const auto faults = file.faults();
  Sockets sockets;
  const auto attachments = attach(topology, options, sockets);
  catch_stop_signals();
  // In the background of a shell, a read must fail and not stop the switch.
  std::signal(SIGTTIN, SIG_IGN);
  // The switch is never destroyed, because DPDK's threads outlive main() and may still use the
  // ports.
  static auto* const live = new LiveSwitch(file.fabric, attachments);
  for (const fabric::Fault& fault : faults) live->network().schedule(fault, clock_time());
  fmt::print("Ready, with {} ports. Commands: {}\n", attachments.size(), kCommands);
  flush_output();

  CommandLines commands;
  for (Instant now = clock_time(), busy = now, listened = now; !asked_to_stop();
       now = clock_time()) {
    if (live->poll(now)) {
      busy = now;
    } else if (now - busy > 200us) {
      std::this_thread::sleep_for(50us);
    } else {
      std::this_thread::yield();
    }
    if (now - listened < 2ms) continue;
    listened = now;
    const auto line = commands.next();
    if (line && config::trimmed(*line) == "quit") break;
    if (!line || config::trimmed(*line).empty()) continue;
    fmt::print("{}\n", escape_controls(obey(*line, topology, live->network())));
    flush_output();
  }
  return 0;
}

}  // namespace mrc::cli
