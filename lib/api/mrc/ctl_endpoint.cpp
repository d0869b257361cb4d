// The endpoint operations of mrc_ctl.h: EV probes and port status updates, which need no QP. They
// go through the control socket of whichever process has the device's ports open.
#include <nlohmann/json.hpp>

#include <bit>
#include <set>
#include <span>

#include "api/mrc/controlled.hpp"
#include "control/model/evs.hpp"
#include "control/model/rules.hpp"

using namespace mrc;
using namespace mrc::api;
using control::Json;

namespace {

wire::IpAddress address_of(const ibv_gid& gid) { return std::bit_cast<wire::IpAddress>(gid); }

Json encode_requests(std::span<const mrc_ctl_ep_req> requests, bool probe, path::Plane planes) {
  Json encoded = Json::array();
  std::set<uint16_t> ids;
  for (const mrc_ctl_ep_req& request : requests) {
    if (!ids.insert(request.req_id).second)
      throw Error(EINVAL, "two requests have the req_id {}", request.req_id);
    if (address_of(request.sgid) != address_of(requests[0].sgid))
      throw Error(EINVAL, "the requests differ in their sgid; a batch must have one sgid");
    const control::MaybeEv ev = control::name_of(request.req_ev, planes);
    if (!ev) throw Error(EINVAL, "request {} has no EV", request.req_id);
    control::format_of(request.ev_fmt_mode);
    encoded.push_back({{"to", address_of(request.dgid).to_string()},
                       {"ev", ev->to_string()},
                       {"mode", request.ev_fmt_mode},
                       {"status", probe ? 0 : request.op.port_status_update.port_status >> 1}});
  }
  return encoded;
}

control::ControlSocket owner_of(const wire::IpAddress& address, const control::Target& target,
                                runtime::Device& device) {
  auto owner = find_owner(target, address);
  if (!owner) {
    auto held = device.lock();
    device.claim();
    if (const wire::IpAddress& own = device.config().transport.address; address != own) {
      throw Error(EINVAL, "the sgid is {}, and this device's GID is {}", address.to_string(),
                  own.to_string());
    }
    control::start(device);
    held.unlock();
    owner = find_owner(target, address);
  }
  if (!owner) throw Error(EIO, "this process's own control socket is gone");
  return std::move(*owner);
}

}  // namespace

MRC_EXPORT int mrc_ctl_ep_batch_send_wait(mrc_context* context, uint8_t dscp, mrc_ctl_ep_op_type op,
                                          mrc_ctl_ep_req* requests, int count, uint32_t timeout_ns,
                                          mrc_ctl_ep_rsp* responses, int* response_count) {
  return or_minus_one(__func__, [&] {
    int& answered = required(response_count, "response_count") = 0;
    const control::Target target = target_of(context);
    target.check_authority(getpid());
    if (control::number_in(op) > MRC_CTL_EP_OP_PORT_STATUS_UPDATE)
      throw Error(ENOTSUP, "op must be an EV probe or a port status update");
    check_limit("dscp", dscp, 0, 63);
    check_limit("count", count, 1, control::kMostRequests);
    const std::span batch(&required(requests, "requests"), static_cast<size_t>(count));
    const std::span results(&required(responses, "responses"), batch.size());
    const bool probe = op == MRC_CTL_EP_OP_EV_PROBE;
    const Json request{{"do", "inquire"},
                       {"probe", probe},
                       {"dscp", dscp},
                       {"timeout", timeout_ns},
                       {"questions", encode_requests(batch, probe, target.config.planes())}};

    const Json reply = owner_of(address_of(batch[0].sgid), target, context->device())
                           .call(request, Duration(timeout_ns) + control::kLongestLinkWait +
                                              2 * control::kTimeout);
    for (const Json& answer : reply.at("answers")) {
      const size_t index = answer.at("question");
      if (index >= batch.size() || answered == count)
        throw Error(EIO, "the process that has the ports returned a response to no request");
      results[answered++] = {
          batch[index].req_id, static_cast<uint8_t>(answer.at("plane").get<unsigned>() + 1),
          static_cast<unsigned>(std::min<uint64_t>(answer.at("rtt").get<uint64_t>(), UINT32_MAX)),
          0};
    }
    return answered == count ? 0 : ETIMEDOUT;
  });
}
