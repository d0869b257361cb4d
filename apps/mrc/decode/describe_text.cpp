// The text form of a frame: one line with its addresses, EV, opcode, PSN and main fields.
#include <fmt/format.h>

#include <array>
#include <utility>

#include "mrc/decode/describe.hpp"

namespace mrc::cli {
namespace {

using namespace wire;

std::string name_of(Opcode opcode) {
  if (const char* name = traits_of(opcode).name) return name;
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

// Describes the METH and the RETH, whose fields mean different things in each operation.
std::string target_details(const Packet& packet) {
  const uint16_t number = packet.meth->receive_msn.get();
  const uint64_t address = packet.reth->address.get();
  const uint32_t key = packet.reth->key.get();
  switch (operation_of(packet.bth->opcode)) {
    case Operation::kWrite: return fmt::format(" va {:#x} rkey {:#x}", address, key);
    case Operation::kSend: {
      const auto ack = packet.reth->ack();
      return fmt::format(" rqmsn {} offset {}{}", number, address,
                         ack ? fmt::format(" ack {}", ack->value()) : "");
    }
    case Operation::kResponse:
      return fmt::format(" read {} offset {}{}", number, address,
                         key != 0 ? " denied " + name_of(static_cast<Syndrome>(key)) : "");
    default: return fmt::format(" read {} va {:#x} rkey {:#x}", number, address, key);
  }
}

std::string immediate_details(const Packet& packet) {
  return packet.immediate != nullptr ? fmt::format(" imm {:#x}", packet.immediate->value.get())
                                     : "";
}

std::string message_details(const DecodedFrame& frame) {
  const Packet& packet = frame.packet;
  const Operation operation = operation_of(packet.bth->opcode);
  std::string text = fmt::format(" msn {}", packet.meth->msn.get());
  if (packet.reth == nullptr) return text;
  text += target_details(packet);
  const uint32_t length = packet.reth->message_length.get();
  if (operation == Operation::kRead) return text + fmt::format(" bytes {}", length);
  if (const AtomicOperands* operands = frame.operands()) {
    const uint64_t value = operands->swap_or_add.get();
    return text + (operation == Operation::kFetchAdd
                       ? fmt::format(" add {:#x}", value)
                       : fmt::format(" compare {:#x} swap {:#x}", operands->compare.get(), value));
  }
  if (has_immediate(packet.bth->opcode) && packet.immediate == nullptr) return text;
  return text + fmt::format(" bytes {}/{}", frame.payload_size, length) + immediate_details(packet);
}

std::string sack_details(const Seth& seth, const CcState* cc) {
  return fmt::format(" cack {} {} bitmap {:#x} from {}{}{}", seth.cack_psn().value(),
                     seth.answers_probe()
                         ? fmt::format("probe {}", seth.trigger.get())
                         : fmt::format("for {}", (seth.cack_psn() + seth.trigger_offset()).value()),
                     seth.bitmap.get(), (seth.cack_psn() + seth.sack_offset()).value(),
                     cc != nullptr ? fmt::format(" ooo {}", cc->out_of_order_count()) : "",
                     seth.mark() != PathMark::kNone ? " skip-path" : "");
}

std::string details(const DecodedFrame& frame) {
  if (frame.packet.trim != Trim::kNone) return "";
  if (frame.packet.meth != nullptr) return message_details(frame);
  if (frame.deth != nullptr) {
    return fmt::format(" from qp {:#08x} qkey {:#x} bytes {}{}", frame.deth->source_qp.get(),
                       frame.deth->q_key.get(), frame.payload_size,
                       immediate_details(frame.packet));
  }
  if (frame.aeth != nullptr) {
    return fmt::format(" msn {}{}", frame.aeth->msn.get(),
                       frame.aeth->is_ack() ? "" : " NAK " + name_of(frame.aeth->syndrome));
  }
  if (frame.seth != nullptr) return sack_details(*frame.seth, frame.cc_state);
  if (frame.neth != nullptr) {
    return frame.packet.bth->opcode == Opcode::kRnrNak
               ? fmt::format(" timer {}", frame.neth->rnr_timer())
               : " " + name_of(frame.neth->reason);
  }
  if (frame.peth != nullptr) return fmt::format(" id {}", frame.peth->probe_id.get());
  if (frame.erth != nullptr) {
    return fmt::format(" {} ports {:#x}", name_of(frame.erth->operation()),
                       frame.erth->port_status.get());
  }
  return frame.eeth != nullptr ? fmt::format(" {}", name_of(frame.eeth->operation())) : "";
}

// Returns the innermost addresses that were captured, or an empty string.
std::string addresses_of(const Packet& packet) {
  const auto from_to = [](const auto& source, const auto& destination) {
    return fmt::format("{} > {}", source.to_string(), destination.to_string());
  };
  if (packet.ipv4 != nullptr || packet.ipv6 != nullptr) {
    return from_to(packet.source(), packet.destination()) +
           (packet.outer != nullptr ? " via " + packet.outer->destination.to_string() : "");
  }
  if (packet.outer != nullptr) return from_to(packet.outer->source, packet.outer->destination);
  if (packet.ethernet == nullptr) return "";
  return from_to(packet.ethernet->source, packet.ethernet->destination);
}

std::string transport_summary(const DecodedFrame& frame) {
  const Packet& packet = frame.packet;
  if (packet.udp == nullptr) return "";
  std::string text = fmt::format(" ev {:#010x}", packet.entropy().joined(EntropyOrder::kLabelHigh));
  if (packet.bth == nullptr) return text;
  text += fmt::format(" {} qp {:#08x} psn {}{}", name_of(packet.bth->opcode),
                      packet.bth->destination_qp.get(), packet.bth->psn().value(), details(frame));
  for (const auto& [holds, label] :
       {std::pair{packet.bth->ack_requested(), " [ack requested]"},
        std::pair{packet.bth->retransmitted(), " [resent]"}, std::pair{packet.congested, " [CE]"},
        std::pair{packet.in_transit(), " [in transit]"},
        std::pair{packet.trim != Trim::kNone, " [trimmed]"},
        std::pair{frame.can_check_icrc() && !packet.icrc_ok(), " [BAD iCRC]"}}) {
    if (holds) text += label;
  }
  return text;
}

}  // namespace

const char* to_string(Verdict verdict) {
  constexpr std::array kNames{"ok",        "not MRC",  "truncated",
                              "malformed", "fragment", "unknown link type"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string describe(const DecodedFrame& frame) {
  if (frame.verdict == Verdict::kNotMrc) return to_string(frame.verdict);
  std::string text = addresses_of(frame.packet) + transport_summary(frame);
  if (text.empty()) {
    text = to_string(frame.verdict);
  } else if (frame.verdict != Verdict::kOk) {
    text += fmt::format(" [{}]", to_string(frame.verdict));
  }
  for (const Tunnel& tunnel : frame.tunnels) {
    text += fmt::format(" [{} from {}]", tunnel.name, tunnel.source.to_string());
  }
  if (!frame.why_unchecked.empty()) text += " [iCRC not checked: " + frame.why_unchecked + "]";
  return text;
}

}  // namespace mrc::cli
