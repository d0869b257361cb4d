#include "perf/common/control_channel.hpp"

#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <thread>
#include <utility>

#include "common/printable.hpp"
#include "common/stop_signal.hpp"
#include "perf/common/clock.hpp"
#include "perf/common/tcp.hpp"

namespace mrc::perf {
namespace {

constexpr std::string_view kPrefix = "mrc-";
constexpr size_t kLongestLine = 4 << 20;
constexpr size_t kMostUnread = 64;
// A short wait spins, because waking from a sleep tends to put both ends on one core.
constexpr Duration kSpinTime = 20ms;

std::string header_of(std::string_view kind) { return fmt::format("{}{} ", kPrefix, kind); }

}  // namespace

ControlChannel::ControlChannel(UniqueFd socket, const char* peer_role)
    : socket_(std::move(socket)),
      peer_(fmt::format("the {} at {}", peer_role, peer_name(socket_))),
      last_heard_(now()),
      last_sent_(now()) {}

void ControlChannel::send(std::string_view kind, const Json& body) {
  const std::string line =
      header_of(kind) + body.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
  for (std::string_view left = line; !left.empty();) {
    const ssize_t sent = ::send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      left.remove_prefix(static_cast<size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
      break;  // The next read reports the failure, with the peer's own reason if it sent one.
    } else if (!wait_for(socket_.get(), POLLOUT, kLongestSilence)) {
      throw PeerError(ETIMEDOUT, "{} has stopped reading", peer_);
    }
  }
  last_sent_ = now();
}

void ControlChannel::refuse_stranger() const {
  throw PeerError(EPROTO, "{} is not one of these tools; run the same tool on both ends", peer_);
}

void ControlChannel::read_available(Instant time) {
  std::array<char, 4096> chunk{};
  while (!closed_ && lines_.size() < kMostUnread) {
    const ssize_t got = recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    closed_ = got <= 0;
    last_heard_ = time;
    for (const char letter :
         std::string_view(chunk.data(), closed_ ? 0 : static_cast<size_t>(got))) {
      const bool fits = partial_.size() >= kPrefix.size() || letter == kPrefix[partial_.size()];
      if (!fits || partial_.size() > kLongestLine) refuse_stranger();
      if (letter == '\n') {
        take_line(std::exchange(partial_, {}));
      } else {
        partial_ += letter;
      }
    }
  }
}

void ControlChannel::take_line(std::string line) {
  if (line.starts_with(header_of("alive"))) return;
  if (line.starts_with(header_of("failed"))) {
    const std::string reason = Json::parse(line.substr(header_of("failed").size()));
    if (reason.starts_with(kInterrupted))
      throw PeerError(EINTR, "{} was {}", peer_, printable(reason));
    throw PeerError(EIO, "{} failed: {}", peer_, printable(reason));
  }
  lines_.push_back(std::move(line));
}

void ControlChannel::attend(Instant time, Duration longest_silence) {
  check_interruption();
  read_available(time);
  if (closed_ && lines_.empty()) {
    throw PeerError(ECONNRESET, "{} closed the connection; it has died or was killed", peer_);
  }
  if (time - last_heard_ > longest_silence) {
    throw Error(ETIMEDOUT, "{} has been silent for {} s; it is stopped or cut off", peer_,
                longest_silence / 1s);
  }
  if (time - last_sent_ > 1s) send("alive", nullptr);
}

Json ControlChannel::receive(std::string_view kind, Duration longest_silence) {
  for (const Instant start = now(); lines_.empty();) {
    if (now() - start < kSpinTime) {
      std::this_thread::yield();
    } else {
      wait_for(socket_.get(), POLLIN, 100ms);
    }
    attend(now(), longest_silence);
  }
  const std::string line = std::move(lines_.front());
  lines_.pop_front();
  if (!line.starts_with(header_of(kind))) {
    throw Error(EPROTO, "{} sent something else where '{}' was due", peer_, kind);
  }
  return Json::parse(line.substr(header_of(kind).size()));
}

Json ControlChannel::exchange(std::string_view kind, const Json& body, Duration longest_silence) {
  send(kind, body);
  return receive(kind, longest_silence);
}

void ControlChannel::tell_failure(const Error& error) noexcept {
  try {
    send("failed", error.what());
    // Closing with unread bytes would reset the connection, and the reason might be lost with it.
    shutdown(socket_.get(), SHUT_WR);
    std::array<char, 4096> unread{};
    for (int i = 0; i < 64 && recv(socket_.get(), unread.data(), unread.size(), 0) > 0;) ++i;
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace mrc::perf
