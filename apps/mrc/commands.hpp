// The subcommands of `mrc`. Each returns its exit status, or throws an Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/packet.hpp"

namespace mrc::cli {

struct DecodeOptions {
  std::string file;
  bool json = false;
  wire::Dialect dialect{.other_udp_port = wire::kRoceUdpPort};
};
int decode(const DecodeOptions& options);

enum class RunRoute : uint8_t { kAuto, kPreload, kStandin, kProvider };
struct RunOptions {
  RunRoute route = RunRoute::kAuto;
  std::vector<std::string> faults;
  std::string pcap;
  std::vector<std::string> command;
};
int run(const RunOptions& options);

struct InitOptions {
  std::vector<std::string> ports;
  std::string address;  // empty: one is made up
  std::string routing = "ecmp";
  uint32_t mtu = 0;
  uint32_t vlan = 0;
  std::string output;
  bool force = false;
};
int init(const InitOptions& options);

struct DoctorOptions {
  std::string peer;
  std::optional<std::string> report;  // empty: under its usual name
};
int doctor(const DoctorOptions& options);

struct PlanOptions {
  std::string file;
  bool json = false;
  std::optional<uint32_t> node;
  std::vector<std::string> ports;
  std::string switch_name;
  std::string format;  // empty if --format is not given
  std::string interface;
  std::optional<uint32_t> stride;
  std::string buffer_pool = "egress_lossy_pool";
  std::string directory;
  std::string path;
  std::optional<uint32_t> from;
  std::optional<uint32_t> to;
};
int plan(const PlanOptions& options);

struct SimOptions {
  std::string file;
  bool json = false;
  std::string report;
  std::optional<uint64_t> seed;
  double scale = 1;
  bool without_faults = false;
  bool baseline = false;
};
int simulate(const SimOptions& options);

struct SwitchOptions {
  std::string file;
  std::vector<uint32_t> hosts;
  std::vector<std::string> ports;
};
int run_switch(const SwitchOptions& options);

}  // namespace mrc::cli
