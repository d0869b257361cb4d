// The TCP connection over which the perf tools exchange QP numbers, keys and results. Each message
// is one line of the form "mrc-KIND JSON". Each end sends a keep-alive once a second, and an end
// that fails sends its error message to the other. There is no thread, so the owner must call
// attend() often. This connection has nothing to do with the device's control socket.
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

// A failure that the tool need not pass to tell_failure(), because the peer reported it, finds the
// same failure by itself, or has gone.
struct PeerError : Error {
  using Error::Error;
};

class ControlChannel {
 public:
  // By default, a peer that sends nothing for this long, not even a keep-alive, is taken for dead.
  static constexpr Duration kLongestSilence = 10s;

  // `peer_role` is what messages call the peer, such as "server".
  ControlChannel(UniqueFd socket, const char* peer_role);

  // Names the peer for error messages, as in "the server at 10.0.0.1".
  const std::string& peer() const { return peer_; }

  // `kind` is one word, other than "alive" and "failed", which the channel itself uses. The call
  // blocks while the socket is full. A broken connection is reported only by the next attend().
  void send(std::string_view kind, const Json& body);
  // Waits for the next message, and throws unless it is of this kind. The wait calls attend(), and
  // has no time limit while the peer sends keep-alives.
  Json receive(std::string_view kind, Duration longest_silence = kLongestSilence);
  // Sends `body`, and returns the peer's message of the same kind.
  Json exchange(std::string_view kind, const Json& body,
                Duration longest_silence = kLongestSilence);
  // Returns true if attend() has read a message that receive() has not yet taken.
  bool has_message() const { return !lines_.empty(); }

  // Reads what has arrived and sends a keep-alive if one is due, without waiting for the peer.
  // Throws if the peer has failed, gone or fallen silent, or if a stop signal has come. The error
  // has the code EINTR if a stop signal has come at either end.
  void attend(Instant now, Duration longest_silence = kLongestSilence);
  // Sends the error's message, which the peer's attend() then throws. Nothing can be sent
  // afterwards.
  void tell_failure(const Error& error) noexcept;

  // Throws the error for a peer that sent something that none of the perf tools would send.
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
