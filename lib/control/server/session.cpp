#include "control/server/session.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "control/model/evs.hpp"
#include "control/server/status.hpp"
#include "mapper/survey.hpp"
#include "runtime/inquiry.hpp"
#include "runtime/loop_probing.hpp"

namespace mrc::control {
namespace {

constexpr Duration kLongestSilence = 60s;
constexpr Duration kPlaneCheckTimeout = 1500ms;

template <typename T>
T parsed(const Json& text) {
  const auto value = T::parse(text.get<std::string>());
  if (!value) throw Error(EINVAL, "{} is not understood", text_of(text));
  return *value;
}

runtime::EndpointRequest parse_endpoint_request(const Json& request, const Json& each,
                                                const config::DeviceConfig& config) {
  const auto to = parsed<wire::IpAddress>(each.at("to"));
  const auto ev = parsed<path::EvName>(each.at("ev"));
  const path::EvFormat format =
      format_of(static_cast<mrc_ctl_ev_fmt_mode>(each.at("mode").get<unsigned>() & 7));
  const transport::Settings& settings = config.transport;
  settings.check_peer_address(to);
  if (ev.plane >= config.ports.size() || !ev.fits(format))
    throw Error(EINVAL, "{} is not an EV of that mode on this device", ev.to_string());
  return {to,
          ev.plane,
          request.at("probe") == true ? wire::EndpointOperation::kEvProbe
                                      : wire::EndpointOperation::kPortStatus,
          ev.outer_headers(format),
          ev.bits(format, settings.routing),
          static_cast<uint8_t>(request.at("dscp").get<unsigned>() % 64),
          each.at("status")};
}

class ControlSession : NonMovable {
 public:
  ControlSession(Owner& owner, ControlSocket& caller)
      : owner_(owner), device_(owner.device), caller_(caller) {}

  Json answer(const Json& request) {
    const std::string verb = request.at("do");
    if (verb == "identify") return identity_of(owner_.target);
    if (verb == "status")
      return status_of(device_, owner_.target, request.value("most_qps", size_t{0}));
    if (verb == "profiles") return profiles_in_use(device_);
    if (verb == "events")
      return stream_events(Instant(Duration(request.at("since").get<int64_t>())));
    if (verb == "await-links") return await_links();
    if (verb == "try-plane") return try_plane(request);
    if (verb == "list-paths") return list_paths(request);
    if (verb == "check-path") return check_path(request);
    if (verb == "start-map") return start_map(request);
    if (verb == "take-map") return take_map(request.at("least_pairs"));

    owner_.target.check_authority(caller_.peer().pid);
    if (verb == "inquire") return inquire(request);
    if (verb != "follow")
      throw Error(EOPNOTSUPP, "process {} runs mrc {}, which does not support this request",
                  getpid(), MRC_VERSION);
    // If the controller's state file were not this process's, the process would apply this state
    // now, and then lose it when its own file next changed.
    if (const std::string own = owner_.target.state_file(); request.at("file") != text_of(own)) {
      throw Error(
          EINVAL,
          "process {} takes its state from {}; give it and the controller the same MRC_STATE_DIR",
          getpid(), own);
    }
    owner_.apply(decode(request.at("state")));
    return Json::object();
  }

 private:
  // Streams EV events until an error occurs. An empty list is sent every second, which shows
  // whether the caller is still there.
  [[noreturn]] Json stream_events(Instant since) {
    for (uint64_t next = 0;;) {
      Json list = Json::array();
      for (const EvEvent& event : owner_.events.read(next, 1s)) {
        if (event.time < since) continue;
        list.push_back({{"time", event.time.time_since_epoch().count()},
                        {"profile", id_or_null(event.profile)},
                        {"ev", event.ev.to_string()},
                        {"good", event.good},
                        {"wanted", event.wanted},
                        {"wanted_before", event.wanted_before}});
      }
      caller_.send(list);
    }
  }

  Json inquire(const Json& request) {
    if (request.at("questions").size() > size_t{kMostRequests})
      throw Error(EINVAL, "a batch has at most {} requests", kMostRequests);
    std::vector<runtime::EndpointRequest> requests;
    for (const Json& each : request.at("questions"))
      requests.push_back(parse_endpoint_request(request, each, owner_.target.config));
    await_links();
    Json answers = Json::array();
    for (const runtime::EndpointResponse& answer :
         runtime::inquire(device_, requests, Duration(request.at("timeout").get<uint32_t>()))) {
      answers.push_back({{"question", answer.request_index},
                         {"plane", answer.plane},
                         {"rtt", answer.round_trip.count()}});
    }
    return {{"answers", answers}};
  }

  Json try_plane(const Json& request) {
    const Json& peer = request.at("peer");
    const runtime::PlaneCheck plane_check = runtime::try_plane(
        device_, peer.is_null() ? std::nullopt : std::optional(parsed<wire::IpAddress>(peer)),
        request.at("plane"), request.at("payload"), kPlaneCheckTimeout);
    return {{"next_hop", plane_check.next_hop ? plane_check.next_hop->to_string() : ""},
            {"answered", plane_check.round_trip > 0ns}};
  }

  Json list_paths(const Json& request) {
    Json paths = Json::array();
    for (const runtime::PathToPeer& path : runtime::list_paths(
             device_, parsed<wire::IpAddress>(request.at("peer")), request.at("plane"))) {
      paths.push_back({{"index", path.index},
                       {"ev", path.name.to_string()},
                       {"via", switches_above(owner_.target.config, path.name)}});
    }
    return {{"paths", paths}};
  }

  Json check_path(const Json& request) {
    const auto evs = request.value("evs", std::vector<path::EvIndex>());
    const runtime::PathCheck check = runtime::check_path(
        device_, parsed<wire::IpAddress>(request.at("peer")), request.at("plane"),
        request.at("payload"), request.at("probes"), evs,
        std::min<Duration>(request.at("timeout_ms").get<uint32_t>() * 1ms, kPlaneCheckTimeout));
    Json answer{{"answered", check.answered}, {"answered_evs", check.answered_evs}};
    if (const auto& peer = check.peer) {
      answer["peer"] = {{"planes", peer->planes},
                        {"plane", peer->plane},
                        {"path_mtu", peer->path_mtu},
                        {"p_key", peer->p_key},
                        {"lacks_next_hop", peer->lacks_next_hop}};
    }
    return answer;
  }

  // Gives ports that have only just started time to come up, so that they are not reported as
  // faulty.
  Json await_links() {
    const config::DeviceConfig& config = owner_.target.config;
    const bool trains = config.ports[0].kind == config::PortConfig::Kind::kPci;
    const auto is_ready = [&] {
      const auto held = device_.lock_for_query();
      for (path::Plane plane = 0; plane < config.planes(); ++plane) {
        const bool seeks_gateway = config.transport.port_addresses[plane].gateway &&
                                   !runtime::gateway_is_known(device_, plane);
        if (!device_.link_up(plane) || seeks_gateway) return false;
      }
      return true;
    };
    while (!is_ready() &&
           runtime::Runner::now() < owner_.started_at + (trains ? kLongestLinkWait : 1s))
      std::this_thread::sleep_for(2ms);
    return Json::object();
  }

  Json start_map(const Json& request) {
    const config::DeviceConfig& config = owner_.target.config;
    auto loops = path::loops_of(plan_in(config), path::Location::of(config.transport.address),
                                request.at("every_t1"));
    const uint32_t timeout =
        std::clamp(request.at("patience").get<uint32_t>(), 1U, kLongestTimeout);
    await_links();
    probing_ = std::make_unique<runtime::LoopProbing>(device_, std::move(loops), timeout);
    return Json::object();
  }

  // Returns a Survey, which is this node's counts of returned probes on each loop, and restarts the
  // counts. The result is an empty object until each loop has results for `least_pairs` pairs of
  // probes.
  Json take_map(uint32_t least_pairs) {
    if (!probing_) throw Error(EINVAL, "no probes are being sent; send start-map first");
    const config::DeviceConfig& config = owner_.target.config;
    const auto survey = probing_->inspect([&](transport::LoopProber& prober) {
      std::optional<Survey> taken;
      if (prober.tallies().back().pairs < least_pairs) return taken;
      taken = Survey::of(*config.plan, config.transport.address, prober);
      prober.clear_tallies();
      return taken;
    });
    return survey ? encode(*survey) : Json::object();
  }

  Owner& owner_;
  runtime::Device& device_;
  ControlSocket& caller_;
  std::unique_ptr<runtime::LoopProbing> probing_;
};

}  // namespace

void serve_session(Owner& owner, ControlSocket& caller) noexcept {
  try {
    ControlSession session(owner, caller);
    for (Json request; !(request = caller.receive(kLongestSilence)).is_null();) {
      Json answer;
      try {
        answer = session.answer(request);
      } catch (const Error& error) {
        answer = {{"error", error.what()}, {"code", error.code()}};
      } catch (const Json::exception& error) {
        answer = {{"error", error.what()}, {"code", EINVAL}};
      }
      caller.send(answer);
    }
  } catch (const std::exception&) {
    return;  // The caller has gone or sent invalid JSON, so no reply is sent.
  }
}

}  // namespace mrc::control
