#include "api/cm/commands.hpp"

#include <endian.h>
#include <fcntl.h>

#include <bit>
#include <cstring>
#include <map>
#include <memory>

#include "api/cm/manager.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "config/preload.h"
#include "objects/boundary.hpp"
#include "runtime/device.hpp"

namespace mrc::cm {
namespace {

struct Channels {
  uint64_t guid = 0;
  // A thread that waits for an event shares the channel, which another may close meanwhile.
  std::map<int, std::shared_ptr<Channel>> by_fd;
};

// The program's threads may use the table while the process exits, so it is never destroyed.
Channels& channels() {
  static auto* const table = new Channels;
  return *table;
}

void destroy_ids(Channel& channel) {
  while (!channel.is_inherited() && !channel.ids().empty())
    Manager::instance().destroy(Manager::instance().find(*channel.ids().begin()));
}

// A program can also lose a descriptor to dup2() or close_range(), and then reuse its number.
std::shared_ptr<Channel> channel_at(int fd) {
  const ForkLock held;
  const auto found = channels().by_fd.find(fd);
  if (found == channels().by_fd.end()) return nullptr;
  if (found->second->descriptor().is_open()) return found->second;
  destroy_ids(*channels().by_fd.extract(found).mapped());
  return nullptr;
}

// Many programs close a channel without stopping the thread that reads it. That is harmless once
// the thread waits for its next event, and the kernel's slow teardown gives it the time to get
// there.
void let_reader_return(int fd) {
  for (int wait = 0; wait < 20; ++wait, std::this_thread::sleep_for(1ms)) {
    const ForkLock held;
    const std::shared_ptr<Channel> channel = channel_at(fd);
    const bool is_read = channel.use_count() > 2;
    if (!channel || channel->is_inherited() || !channel->has_other_reader() || is_read ||
        (fcntl(fd, F_GETFL) & O_NONBLOCK) != 0)
      return;
  }
}

// This takes the device's lock, so the caller must not hold the manager's.
LocalDevice local_device() {
  runtime::Device& device = runtime::Device::instance();
  const auto held = device.lock_for_query();
  device.claim();
  uint64_t link = 0;
  for (const char letter : device.link_identity()) link = mix(link + static_cast<uint8_t>(letter));
  return {device.config().transport.address, link,
          static_cast<uint8_t>(std::countr_zero(device.largest_path_mtu() / 128)), channels().guid,
          htobe16(device.config().transport.p_key)};
}

// The structures have grown at their ends, so a library may pass a shorter or a longer one.
class Command {
 public:
  Command(const void* bytes, size_t size) {
    if (size < sizeof header_) throw Error(EINVAL, "an rdma_cm command has no header");
    std::memcpy(&header_, bytes, sizeof header_);
    if (header_.in > size - sizeof header_) throw Error(EINVAL, "an rdma_cm command is cut short");
    body_ = static_cast<const uint8_t*>(bytes) + sizeof header_;
  }

  uint32_t code() const { return header_.cmd; }
  template <typename Body>
  Body body() const {
    Body body{};
    std::memcpy(&body, body_, std::min<size_t>(header_.in, sizeof body));
    return body;
  }
  template <typename Response>
  void respond(uint64_t address, const Response& response) const {
    std::memcpy(&api::required(reinterpret_cast<uint8_t*>(address), "the response"), &response,
                std::min<size_t>(header_.out, sizeof response));
  }

 private:
  rdma_ucm_cmd_hdr header_{};
  const uint8_t* body_ = nullptr;
};

// Carries out the commands that give an id its address, and with it the device.
void address(const Command& command) {
  const LocalDevice device = local_device();
  const ForkLock held;
  Manager& manager = Manager::instance();
  if (command.code() == RDMA_USER_CM_CMD_BIND_IP) {
    const auto bind = command.body<rdma_ucm_bind_ip>();
    manager.find(bind.id).bind(SocketAddress(bind.addr), device);
  } else if (command.code() == RDMA_USER_CM_CMD_LISTEN) {
    const auto listen = command.body<rdma_ucm_listen>();
    manager.listen(manager.find(listen.id), listen.backlog, device);
  } else {
    const auto resolve = command.body<rdma_ucm_resolve_ip>();
    std::optional<SocketAddress> source;
    if (resolve.src_addr.sin6_family != AF_UNSPEC) source.emplace(resolve.src_addr);
    manager.find(resolve.id).resolve_address(source, SocketAddress(resolve.dst_addr), device);
  }
}

// Carries out the commands that make or end a connection, and returns what carry_out() does.
int change_connection(const Command& command, Manager& manager) {
  switch (command.code()) {
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
      manager.find(command.body<rdma_ucm_resolve_route>().id).resolve_route();
      break;
    case RDMA_USER_CM_CMD_CONNECT: {
      const auto connect = command.body<rdma_ucm_connect>();
      manager.find(connect.id).connect(connect.conn_param);
      break;
    }
    case RDMA_USER_CM_CMD_ACCEPT: {
      const auto accept = command.body<rdma_ucm_accept>();
      Id& id = manager.find(accept.id);
      id.accept(accept.conn_param);
      if (accept.uid != 0) id.set_uid(accept.uid);
      break;
    }
    case RDMA_USER_CM_CMD_REJECT: {
      const auto reject = command.body<rdma_ucm_reject>();
      manager.find(reject.id).reject(reject.reason != 0 ? Reason{reject.reason} : Reason::kProgram,
                                     {reject.private_data, reject.private_data_len});
      break;
    }
    case RDMA_USER_CM_CMD_NOTIFY: {
      Id& id = manager.find(command.body<rdma_ucm_notify>().id);
      if (id.state() == Id::State::kEstablished) return EISCONN;
      id.notify();
      break;
    }
    case RDMA_USER_CM_CMD_DISCONNECT:
      manager.find(command.body<rdma_ucm_disconnect>().id).disconnect();
      break;
    default:
      throw Error(EOPNOTSUPP,
                  "rdma_cm on mrc0 has no multicast or InfiniBand addresses (command {})",
                  command.code());
  }
  return 0;
}

// Returns 0, or an errno value for a refusal that librdmacm expects, which is not worth a log line.
int carry_out(const Command& command, Channel& channel) {
  const ForkLock held;
  Manager& manager = Manager::instance();
  switch (command.code()) {
    case RDMA_USER_CM_CMD_CREATE_ID: {
      const auto create = command.body<rdma_ucm_create_id>();
      // librdmacm asks for this port space to learn whether it may use InfiniBand addresses.
      if (create.ps == RDMA_PS_IB) return EINVAL;
      if (create.ps != RDMA_PS_TCP)
        throw Error(EOPNOTSUPP, "rdma_cm on mrc0 connects only RC QPs, in RDMA_PS_TCP");
      command.respond(create.response, manager.create(channel, create.uid).handle());
      break;
    }
    case RDMA_USER_CM_CMD_DESTROY_ID: {
      const auto destroy = command.body<rdma_ucm_destroy_id>();
      Id& id = manager.find(destroy.id);
      command.respond(destroy.response, id.events_reported());
      manager.destroy(id);
      break;
    }
    case RDMA_USER_CM_CMD_MIGRATE_ID: {
      const auto migrate = command.body<rdma_ucm_migrate_id>();
      Id& id = manager.find(migrate.id);
      command.respond(migrate.response, id.events_reported());
      id.move_to(channel);
      break;
    }
    case RDMA_USER_CM_CMD_GET_EVENT: {
      const auto event = manager.take_event(channel);
      if (!event) return EAGAIN;
      command.respond(command.body<rdma_ucm_get_event>().response, *event);
      break;
    }
    case RDMA_USER_CM_CMD_SET_OPTION: {
      const auto set = command.body<rdma_ucm_set_option>();
      if (set.level != RDMA_OPTION_ID) return ENOSYS;
      const auto& value = api::required(reinterpret_cast<const uint8_t*>(set.optval), "optval");
      manager.find(set.id).set_option(set.optname, {&value, set.optlen});
      break;
    }
    case RDMA_USER_CM_CMD_QUERY_ROUTE: {
      const auto query = command.body<rdma_ucm_query>();
      command.respond(query.response, manager.find(query.id).route());
      break;
    }
    case RDMA_USER_CM_CMD_INIT_QP_ATTR: {
      const auto query = command.body<rdma_ucm_init_qp_attr>();
      command.respond(query.response, manager.find(query.id).qp_attributes(query.qp_state));
      break;
    }
    default: return change_connection(command, manager);
  }
  return 0;
}

int run_command(const void* bytes, size_t size, Channel& channel) {
  if (channel.is_inherited())
    throw Error(EACCES, "an rdma_cm channel works only in the process that opened it");
  const Command command(bytes, size);
  if (command.code() != RDMA_USER_CM_CMD_BIND_IP && command.code() != RDMA_USER_CM_CMD_LISTEN &&
      command.code() != RDMA_USER_CM_CMD_RESOLVE_IP)
    return carry_out(command, channel);
  address(command);
  return 0;
}

}  // namespace

int open_channel(uint64_t guid) noexcept {
  int fd = -1;
  api::or_errno("rdma_create_event_channel", [&] {
    const ForkLock held;
    const auto channel = std::make_shared<Channel>();
    if (channels().guid == 0) channels().guid = guid;
    // This removes any lost channel that had the same number.
    channel_at(channel->descriptor().fd());
    channels().by_fd[channel->descriptor().fd()] = channel;
    fd = channel->descriptor().fd();
  });
  return fd;
}

ssize_t write_command(int fd, const void* command, size_t size) {
  std::shared_ptr<Channel> channel;
  if (api::or_errno("rdma_cm", [&] { channel = channel_at(fd); }) != 0) return -1;
  if (!channel) return MRC_NOT_A_CHANNEL;
  for (;;) {
    bool lacks_event = false;
    int error = api::or_errno("rdma_cm", [&] {
      const int refusal = run_command(command, size, *channel);
      lacks_event = refusal == EAGAIN;
      return refusal;
    });
    log::write_deferred();
    if (error == 0) return static_cast<ssize_t>(size);
    if (lacks_event) error = channel->descriptor().await();
    if (error != 0) return errno = error, -1;
  }
}

int close_channel(int fd) noexcept {
  int result = MRC_NOT_A_CHANNEL;
  api::or_errno("rdma_destroy_event_channel", [&] {
    let_reader_return(fd);
    const ForkLock held;
    const std::shared_ptr<Channel> channel = channel_at(fd);
    if (!channel) return;
    destroy_ids(*channel);
    channels().by_fd.erase(fd);
    result = 0;
  });
  return result;
}

}  // namespace mrc::cm
