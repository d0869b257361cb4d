#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "base/checked_json.hpp"
#include "base/error.hpp"
#include "base/time.hpp"
#include "base/unique_fd.hpp"

namespace mrc::perf {

using Json = CheckedJson<std::map>;

// A failure that the peer already knows of, or can no longer be told.
struct PeerError : Error {
  using Error::Error;
};

// The TCP connection between the two tools: lines of "kind JSON". Each end shows that it is alive
// once a second, and gives its reason when it fails.
class ControlChannel {
 public:
  static constexpr Duration kLongestSilence = 10s;

  ControlChannel(UniqueFd socket, const char* peer_role);

  // "the server at 10.0.0.1"
  const std::string& peer() const { return peer_; }

  void send(std::string_view kind, const Json& body);
  Json receive(std::string_view kind, Duration longest_silence = kLongestSilence);
  // Sends ours, and returns the peer's message of the same kind.
  Json exchange(std::string_view kind, const Json& body,
                Duration longest_silence = kLongestSilence);
  bool has_message() const { return !lines_.empty(); }

  // Never waits. Throws if the peer has failed, gone or fallen silent, or on a signal.
  void attend(Instant now, Duration longest_silence = kLongestSilence);
  void tell_failure(const Error& error) noexcept;

  // For a peer that says what no tool of ours would.
  [[noreturn]] void refuse_stranger() const;

 private:
  void read_available(Instant now);
  void take_line(std::string line);

  UniqueFd socket_;
  std::string peer_;
  std::string partial_;
  std::deque<std::string> lines_;
  bool closed_ = false;
  Instant last_heard_;
  Instant last_sent_;
};

}  // namespace mrc::perf
