#include "serve/entrance.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <thread>
#include <vector>

#include "base/error.hpp"

namespace mrc::serve {
namespace {

constexpr size_t kMostCallers = 128;
constexpr Duration kHelloWait = 5s;

std::filesystem::path ranges_file_beside(std::filesystem::path socket) {
  if (mkdir(socket.parent_path().c_str(), 0755) == 0) chmod(socket.parent_path().c_str(), 0755);
  return socket.replace_extension(".ranges");
}

}  // namespace

// The socket gets its name only once it listens and has its permissions.
Entrance::Entrance(const config::DeviceConfig& config, const Permissions& permissions)
    : path_(sharing::server_socket_of(config)),
      config_digest_(sharing::digest_of(config)),
      ranges_(ranges_file_beside(path_)) {
  const auto draft = std::filesystem::path(path_).replace_extension(".new");
  unlink(draft.c_str());
  listener_ = sharing::bind_to(draft);
  if (!listener_ || chown(draft.c_str(), -1, permissions.group.value_or(-1)) != 0 ||
      chmod(draft.c_str(), permissions.mode) != 0 || listen(listener_.get(), SOMAXCONN) != 0 ||
      rename(draft.c_str(), path_.c_str()) != 0)
    throw Error(EIO, "cannot listen at {}: {}", path_.string(), errno_text());
}

Entrance::~Entrance() {
  if (!ranges_.any_in_use()) unlink(path_.c_str());
}

void Entrance::serve(Duration timeout, const Callbacks& callbacks) {
  std::vector<pollfd> sockets{{listener_.get(), POLLIN, 0}};
  for (const UniqueFd& socket : attached_) sockets.push_back({socket.get(), POLLIN, 0});
  for (const Caller& caller : callers_) sockets.push_back({caller.socket.get(), POLLIN, 0});
  poll(sockets.data(), sockets.size(), static_cast<int>(timeout / 1ms));

  // An attached process has nothing more to say, so anything on its socket is its end.
  auto ready = sockets.begin();
  for (unsigned range = 0; range < attached_.size(); ++range) {
    if ((++ready)->revents == 0) continue;
    attached_[range] = {};
    ranges_.give_back(range);
    callbacks.on_departure(range);
  }
  const Instant now = std::chrono::steady_clock::now();
  for (Caller& caller : callers_) {
    if ((++ready)->revents != 0) answer(std::exchange(caller.socket, {}), callbacks);
  }
  std::erase_if(callers_, [&](const Caller& each) { return !each.socket || now > each.deadline; });
  if (sockets[0].revents != 0) accept_caller(now);
}

void Entrance::accept_caller(Instant now) {
  UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  // Without a free descriptor the listener stays ready.
  if (!socket) return std::this_thread::sleep_for(1ms);
  if (callers_.size() == kMostCallers) callers_.pop_front();
  callers_.push_back({std::move(socket), now + kHelloWait});
}

void Entrance::answer(UniqueFd socket, const Callbacks& callbacks) {
  sharing::Hello hello;
  const auto memory =
      sharing::receive_message(socket, std::as_writable_bytes(std::span(&hello, 1)));
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);

  sharing::Welcome welcome{};
  std::optional<unsigned> range;
  UniqueFd own_memory;
  try {
    if (!memory || hello.version != sharing::kAttachmentVersion)
      throw Error(EPROTO, "it is of another release; restart it, or install one release for both");
    if (hello.config_digest != config_digest_)
      throw Error(EINVAL, "its config has other ports, VLANs or UDP port; give both the same file");
    const bool is_new = hello.range == sharing::Hello::kAnyRange;
    range = ranges_.take(peer.pid, is_new ? std::nullopt : std::optional(hello.range));
    welcome.range = *range;
    own_memory = callbacks.admit(*memory, welcome);
    attached_[*range] = std::move(socket);
  } catch (const Error& error) {
    if (range) ranges_.give_back(*range);
    range.reset();
    welcome = {.error = error.code()};
    std::string_view(error.what()).copy(welcome.message.data(), welcome.message.size() - 1);
  }
  // If the process has gone already, the next poll says so.
  sharing::send_message(range ? attached_[*range] : socket,  // NOLINT(bugprone-use-after-move)
                        std::as_bytes(std::span(&welcome, 1)), own_memory);
}

}  // namespace mrc::serve
