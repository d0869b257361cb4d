// The text form of a frame: one line with its addresses, EV, opcode, PSN and main fields.
#include <fmt/format.h>

#include <array>
#include <utility>

#include "mrc/decode/describe.hpp"

namespace mrc::cli {
namespace {

using namespace wire;

std::string name_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::kWriteFirst: return "WRITE_FIRST";
    case Opcode::kWriteMiddle: return "WRITE_MIDDLE";
    case Opcode::kWriteLast: return "WRITE_LAST";
    case Opcode::kWriteLastImmediate: return "WRITE_LAST_IMM";
    case Opcode::kWriteOnly: return "WRITE_ONLY";
    case Opcode::kWriteOnlyImmediate: return "WRITE_ONLY_IMM";
    case Opcode::kAck: return "ACK";
    case Opcode::kEndpointRequest: return "ENDPOINT_REQUEST";
    case Opcode::kEndpointResponse: return "ENDPOINT_RESPONSE";
    case Opcode::kSack: return "SACK";
    case Opcode::kNack: return "NACK";
    case Opcode::kProbe: return "PROBE";
  }
  return fmt::format("UNSUPPORTED_OPCODE_{:#04x}", static_cast<unsigned>(opcode));
}

std::string name_of(NackReason reason) {
  switch (reason) {
    case NackReason::kTrimmed: return "TRIMMED";
    case NackReason::kTrimmedLastHop: return "TRIMMED_LASTHOP";
    case NackReason::kNoBitmap: return "NO_BITMAP";
    case NackReason::kNoPacketBuffer: return "NO_PKT_BUFFER";
    case NackReason::kNoResource: return "NO_RESOURCE";
    case NackReason::kOutOfWindow: return "PSN_OOR_WINDOW";
    case NackReason::kUnexpectedEvent: return "UNEXP_EVENT";
  }
  return fmt::format("{:#04x}", static_cast<unsigned>(reason));
}

std::string name_of(Syndrome syndrome) {
  switch (syndrome) {
    case Syndrome::kInvalidRequest: return "INVALID_REQUEST";
    case Syndrome::kAccessError: return "REMOTE_ACCESS_ERROR";
    case Syndrome::kOperationalError: return "REMOTE_OPERATIONAL_ERROR";
    default: return fmt::format("{:#04x}", static_cast<unsigned>(syndrome));
  }
}

const char* name_of(EndpointOperation operation) {
  if (operation == EndpointOperation::kPortStatus) return "PORT_STATUS";
  return operation == EndpointOperation::kEvProbe ? "EV_PROBE" : "RESERVED";
}

std::string write_details(const Packet& packet) {
  std::string text = fmt::format(" msn {} va {:#x} rkey {:#x} bytes {}/{}", packet.meth->msn.get(),
                                 packet.reth->address.get(), packet.reth->key.get(),
                                 packet.payload.size(), packet.reth->message_length.get());
  if (packet.immediate != nullptr) text += fmt::format(" imm {:#x}", packet.immediate->value.get());
  return text;
}

std::string sack_details(const Sack& sack) {
  const Seth& seth = sack.seth;
  return fmt::format(" cack {} {} bitmap {:#x} from {} ooo {}{}", seth.cack_psn().value(),
                     seth.answers_probe()
                         ? fmt::format("probe {}", seth.trigger.get())
                         : fmt::format("for {}", (seth.cack_psn() + seth.trigger_offset()).value()),
                     seth.bitmap.get(), (seth.cack_psn() + seth.sack_offset()).value(),
                     sack.cc.out_of_order_count(),
                     seth.mark() != PathMark::kNone ? " skip-path" : "");
}

std::string details(const Packet& packet) {
  if (packet.trim != Trim::kNone) return "";
  if (is_write(packet.bth->opcode)) return write_details(packet);
  switch (packet.bth->opcode) {
    case Opcode::kAck: {
      const auto& aeth = packet.control<Aeth>();
      return fmt::format(" msn {}{}", aeth.msn.get(),
                         aeth.is_ack() ? "" : " NAK " + name_of(aeth.syndrome));
    }
    case Opcode::kSack: return sack_details(packet.control<Sack>());
    case Opcode::kNack: return " " + name_of(packet.control<Neth>().reason);
    case Opcode::kProbe: return fmt::format(" id {}", packet.control<Peth>().probe_id.get());
    case Opcode::kEndpointRequest:
      return fmt::format(" {} ports {:#x}", name_of(packet.control<Erth>().operation()),
                         packet.control<Erth>().port_status.get());
    case Opcode::kEndpointResponse:
      return fmt::format(" {}", name_of(packet.control<Eeth>().operation()));
    default: return "";
  }
}

}  // namespace

const char* to_string(ParseResult result) {
  constexpr std::array kNames{"ok", "not MRC", "truncated", "malformed"};
  return kNames.at(static_cast<size_t>(result));
}

std::string describe(const DecodedFrame& frame) {
  const Packet& packet = frame.packet;
  if (packet.bth == nullptr) return to_string(frame.result);
  std::string text =
      fmt::format("{} > {}", packet.source().to_string(), packet.destination().to_string());
  if (packet.outer != nullptr) text += " via " + packet.outer->destination.to_string();
  text += fmt::format(
      " ev {:#010x} {} qp {:#08x} psn {}", packet.entropy().joined(EntropyOrder::kLabelHigh),
      name_of(packet.bth->opcode), packet.bth->destination_qp.get(), packet.bth->psn().value());
  if (frame.result != ParseResult::kOk)
    return fmt::format("{} [{}]", text, to_string(frame.result));
  text += details(packet);
  const bool trimmed = packet.trim != Trim::kNone;
  for (const auto& [holds, label] :
       {std::pair{packet.bth->ack_requested(), " [ack requested]"},
        std::pair{packet.bth->retransmitted(), " [resent]"}, std::pair{packet.congested, " [CE]"},
        std::pair{packet.in_transit(), " [in transit]"}, std::pair{trimmed, " [trimmed]"},
        std::pair{!trimmed && !packet.icrc_ok(), " [BAD iCRC]"}}) {
    if (holds) text += label;
  }
  return text;
}

}  // namespace mrc::cli
