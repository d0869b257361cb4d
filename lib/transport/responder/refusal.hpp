// The reasons for which a responder refuses a request, which ends its QP.
#pragma once

#include <infiniband/verbs.h>

#include <optional>

#include "queues/receive_queue.hpp"
#include "wire/transport_headers.hpp"

namespace mrc::transport {

struct Refusal {
  // This is the syndrome of the NAK that tells the peer. It is empty only for an overrun of the
  // receive CQ, which no syndrome fits. The peer then gets a NACK with the fatal reason
  // kUnexpectedEvent.
  std::optional<wire::Syndrome> nak;
  // The program gets this asynchronous event, unless the message's receive completes with
  // `receive_status`. The log gets `cause`.
  std::optional<ibv_event_type> event;
  const char* cause;
  ibv_wc_status receive_status = IBV_WC_SUCCESS;
};

namespace refusal {

constexpr Refusal invalid(const char* cause) {
  return {wire::Syndrome::kInvalidRequest, IBV_EVENT_QP_REQ_ERR, cause};
}
constexpr Refusal denied(const char* cause) {
  return {wire::Syndrome::kAccessError, IBV_EVENT_QP_ACCESS_ERR, cause};
}

inline constexpr Refusal kBadOpcode = invalid("the peer sent an opcode that MRC does not have");
inline constexpr Refusal kBadLength =
    invalid("a packet's payload had the wrong length; check that both QPs have the same path MTU");
inline constexpr Refusal kTooManyImmediates = invalid(
    "the peer had more immediates outstanding than max_wimm_dest; lower the peer's max_wimm");
inline constexpr Refusal kBadSend =
    invalid("the peer's SEND had an unknown flag, or an RQMSN that does not fit its PSN");
inline constexpr Refusal kReadsNotEnabled = invalid(
    "the peer sent a READ or an atomic that this QP does not allow; set its qp_access_flags, and a "
    "max_dest_rd_atomic above 0");
inline constexpr Refusal kMisaligned =
    invalid("the peer's atomic had an address that is not a multiple of 8");

inline constexpr Refusal kNoWriteAccess = denied(
    "the peer's write had a bad rkey, was out of its region's bounds or lacked remote write "
    "access");
inline constexpr Refusal kNoReadAccess = denied(
    "the peer's READ had a bad rkey, was out of its region's bounds or lacked remote read access");
inline constexpr Refusal kNoAtomicAccess = denied(
    "the peer's atomic had a bad rkey, was out of its region's bounds or lacked remote atomic "
    "access");

inline constexpr Refusal kReceiveTooShort{
    wire::Syndrome::kInvalidRequest, std::nullopt,
    "the peer's SEND was longer than its receive; post larger receives", IBV_WC_LOC_LEN_ERR};
inline constexpr Refusal kBadReceive{wire::Syndrome::kOperationalError, std::nullopt,
                                     kBadReceiveList, IBV_WC_LOC_PROT_ERR};
inline constexpr Refusal kNoReceive{
    wire::Syndrome::kOperationalError, IBV_EVENT_QP_FATAL,
    "a write with immediate found no receive posted; post receives before the peer writes"};
inline constexpr Refusal kResponsesLost{
    wire::Syndrome::kOperationalError, IBV_EVENT_QP_FATAL,
    "the peer is alive, but acknowledges no response to its READs; check the paths to it with "
    "`mrc doctor --peer`"};
inline constexpr Refusal kCqOverrun{std::nullopt, IBV_EVENT_QP_FATAL, kReceiveCqOverrun};

}  // namespace refusal
}  // namespace mrc::transport
