#include "api/cm/message.hpp"

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace mrc::cm {
namespace {

void check_fields(const Message& message) {
  if (message.kind < Kind::kRequest || message.kind > Kind::kReject)
    throw Error(EPROTO, "it sent a message of an unknown kind");
  if (message.kind != Kind::kRequest && message.kind != Kind::kReply) return;
  if (message.path_mtu < IBV_MTU_256 || message.path_mtu > IBV_MTU_4096 ||
      message.retry_count > 7 || message.rnr_retry_count > 7 || message.ack_timeout > 31 ||
      !message.gid.is_unicast())
    throw Error(EPROTO, "it sent QP attributes that are out of range");
}

}  // namespace

size_t Message::private_size() const {
  switch (kind) {
    case Kind::kRequest: return 56;
    case Kind::kReply: return private_data.size();
    case Kind::kReject: return 148;
    default: return 0;
  }
}

std::optional<Message> MessageReader::advance(size_t count) {
  filled_ += count;
  constexpr size_t kMagicSize = Message::kMagic.size();
  if (!std::equal(bytes_.begin(), bytes_.begin() + std::min(filled_, kMagicSize),
                  Message::kMagic.begin()))
    throw Error(EPROTO, "it is not an rdma_cm peer under mrc run");
  if (filled_ > kMagicSize && bytes_[kMagicSize] != Message::kVersion) {
    throw Error(EPROTO, "it speaks version {} of the set-up, and this release speaks version {}",
                bytes_[kMagicSize], Message::kVersion);
  }
  if (filled_ < bytes_.size()) return std::nullopt;
  filled_ = 0;
  const auto message = std::bit_cast<Message>(bytes_);
  check_fields(message);
  return message;
}

}  // namespace mrc::cm
