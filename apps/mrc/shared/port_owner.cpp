#include "mrc/shared/port_owner.hpp"

#include <mrc_ext.h>
#include <nlohmann/json.hpp>

#include <bit>

#include "base/error.hpp"

namespace mrc::cli {

namespace {

std::optional<control::ControlSocket> find_other_end(const control::Target& target,
                                                     const wire::IpAddress& peer) {
  for (const control::Json& end : control::ask_owners(target.name(), {{"do", "identify"}})) {
    const auto address = wire::IpAddress::parse(end.at("address").get<std::string>());
    if (address != peer) return find_owner(target, address);
  }
  return std::nullopt;
}

}  // namespace

PortOwner::PortOwner(const control::Target& target, const std::optional<wire::IpAddress>& peer) {
  channel_ = target.link && peer ? find_other_end(target, *peer) : find_owner(target);
  if (channel_) return;

  mrc_ext_log_failed_calls(0);
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  if (list) verbs_.reset(ibv_open_device(list.get()[count - 1]));
  mrc_ext_device_info info{};
  ibv_gid own{};
  if (!verbs_ || mrc_ext_query_device(verbs_.get(), &info, sizeof info) != 0 ||
      ibv_query_gid(verbs_.get(), 1, 0, &own) != 0) {
    throw Error(errno == EBUSY ? EBUSY : EIO, "{}", mrc_ext_last_error());
  }
  channel_ = find_owner(target, std::bit_cast<wire::IpAddress>(own));
  if (!channel_)
    throw Error(EIO, "this process has no socket for control requests; the warning above says why");
}

control::Json PortOwner::call(const control::Json& request, Duration timeout) {
  return channel_->call(request, timeout);
}

}  // namespace mrc::cli
