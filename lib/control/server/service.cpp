#include "control/server/service.hpp"

#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <tuple>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "control/model/policy.hpp"
#include "control/model/store.hpp"
#include "control/server/session.hpp"
#include "ports/shared/served_nic.hpp"
#include "runtime/process_exit.hpp"

namespace mrc::control {
namespace {

constexpr unsigned kMostCallers = 32;

// The control server. Like the device, it lasts until the process ends.
class Service final : Owner, NonMovable {
 public:
  explicit Service(runtime::Device& started)
      : Owner(started, {started.config(), started.link_name()}), file_(target.state_file()) {
    // The socket is created before the file is read, so that any later change is also sent here.
    try {
      std::tie(listener_, path_) = make_socket(target.name());
    } catch (const Error& error) {
      log::warn(fmt::format("mrc stat, ctl and map will not reach this process: {}", error.what()));
    }
    try {
      if (const auto state = read_if_changed()) install(*state);
      start_library_thread("mrc-control", [this] { run(); }).detach();
    } catch (...) {
      remove_socket();
      throw;
    }
    // The callbacks are installed last, because the engines outlive a Service that fails to start.
    for (runtime::EngineSlot& slot : device.engines()) {
      slot.shared().watch_evs(
          [this](const path::EvProfile& profile, const path::Ev& ev, bool good) {
            const auto& terms = profile.terms();
            events.add({runtime::Runner::now(), terms.id, profile.name_of(ev), good,
                        good ? terms.reports_good : terms.reports_bad});
          });
    }
  }

  // In a forked child the listener is closed, and the socket's file is the parent's.
  void remove_socket() const {
    if (listener_) unlink(path_.c_str());
  }

 private:
  void apply(const State& state) override {
    const std::lock_guard turn(applying_);
    const auto held = device.lock();
    install(state);
  }

  void install(const State& state) {
    for (runtime::EngineSlot& slot : device.engines()) {
      const transport::EngineShared& shared = slot.shared();
      slot.engine().set_policy(
          policy_of(state, target.config, shared.settings.congestion, shared.policy()));
      slot.runner().notify_work();
    }
  }

  std::optional<State> read_if_changed() {
    struct stat status {};
    const int error = stat(file_.c_str(), &status) == 0 ? 0 : errno;
    const Version version{error, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    // Without a free descriptor, the change is left for a later call.
    if (version_ == version || free_descriptors(1) == 0) return std::nullopt;
    version_ = version;
    try {
      return load_state(file_);
    } catch (const Error& cause) {
      log::warn(fmt::format("going on without the controller's stored state: {}", cause.what()));
      return std::nullopt;
    }
  }

  void run() {
    for (;;) {
      try {
        pollfd caller{listener_.get(), POLLIN, 0};
        if (poll(&caller, 1, 1000) > 0) accept_caller();
        // A controller may have been killed after storing a change and before announcing it.
        const std::lock_guard turn(applying_);
        if (const auto state = read_if_changed()) {
          const auto held = device.lock();
          install(*state);
        }
      } catch (const std::exception& error) {
        log::debug(error.what());
        std::this_thread::sleep_for(100ms);
      }
    }
  }

  void accept_caller() {
    UniqueFd socket = UniqueFd::from(
        [&] { return accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
    if (!socket) throw Error(errno, "cannot accept a control connection: {}", errno_text());
    ControlSocket caller(std::move(socket));
    if (caller.peer().uid != geteuid() && caller.peer().uid != 0) return;
    if (callers_.use_count() > kMostCallers)
      return caller.send(
          {{"error", "the process has too many callers; try again"}, {"code", EAGAIN}});
    start_library_thread("mrc-caller", [this, place = callers_,
                                        caller = std::move(caller)]() mutable {
      serve_session(*this, caller);
    }).detach();
  }

  using Version = std::tuple<int, ino_t, time_t, long>;

  std::filesystem::path file_;
  Version version_{ENOENT, 0, 0, 0};
  // This mutex keeps a state that was read from the file from overwriting a later change.
  std::mutex applying_;
  UniqueFd listener_;
  std::filesystem::path path_;
  // Each session's thread holds a copy, so use_count() counts the callers.
  std::shared_ptr<int> callers_ = std::make_shared<int>();
};

std::optional<pid_t> other_owner(const runtime::Device& device) {
  for (const auto& socket : find_sockets(Target{device.config(), std::nullopt}.name())) {
    const pid_t process = process_named_by(socket);
    if (process != getpid() && (kill(process, 0) == 0 || errno == EPERM)) return process;
  }
  return std::nullopt;
}

// An mlx5 port would start in a second process too, which would then take the first one's frames.
void start_or_advise(runtime::Device& device) {
  const config::DeviceConfig& config = device.config();
  const bool is_exclusive =
      !device.link_name() && !config.has_only_kernel_interfaces() && !sharing::is_served(config);
  const auto refuse_if_taken = [&] {
    if (const auto owner = is_exclusive ? other_owner(device) : std::nullopt) {
      throw Error(
          EBUSY,
          "the ports are in use by process {}; to share them, end it and start `mrc serve` first",
          *owner);
    }
  };
  if (config.ports.front().kind == config::PortConfig::Kind::kPci) refuse_if_taken();
  try {
    device.start();
  } catch (const Error&) {
    refuse_if_taken();
    throw;
  }
}

std::atomic<Service*> running_service = nullptr;

[[gnu::destructor]] void schedule_socket_removal() {
  runtime::run_last_at_exit([] {
    if (const Service* service = running_service) service->remove_socket();
  });
}

}  // namespace

Target target_of(runtime::Device& device) {
  const auto held = device.lock_for_query();
  return {device.config(), device.link_name()};
}

bool has_started() { return running_service != nullptr; }

void start(runtime::Device& device) {
  if (!device.started()) start_or_advise(device);
  if (running_service == nullptr) running_service = new Service(device);
}

}  // namespace mrc::control
