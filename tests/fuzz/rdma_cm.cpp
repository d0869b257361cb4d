// Gives the parser of rdma_cm's messages a stream, in pieces whose size the first byte chooses.
#include <algorithm>

#include "api/cm/message.hpp"
#include "fuzz/targets.hpp"

namespace mrc::fuzz {
namespace {

void read_messages(Input input) {
  if (input.empty()) return;
  const size_t piece = input[0] + 1;
  cm::MessageReader reader;
  for (size_t at = 1; at < input.size();) {
    const std::span<uint8_t> room = reader.room();
    expect(!room.empty(), "the reader always has room");
    const size_t count = std::min({piece, room.size(), input.size() - at});
    std::ranges::copy(input.subspan(at, count), room.begin());
    at += count;
    const auto message = reader.advance(count);
    expect(message.has_value() == ((at - 1) % sizeof(cm::Message) == 0), "messages have one size");
    if (!message) continue;
    expect(message->magic == cm::Message::kMagic, "a message begins with the magic word");
    expect(message->private_size() <= message->private_data.size(), "the private data fits");
    if (message->kind == cm::Kind::kRequest || message->kind == cm::Kind::kReply)
      expect(message->path_mtu >= 1 && message->path_mtu <= 5, "the path MTU is one of verbs'");
  }
}

std::vector<std::string> conversations() {
  std::vector<std::string> streams{"\x07", "\xff"};
  for (const cm::Kind kind : {cm::Kind::kRequest, cm::Kind::kReceipt, cm::Kind::kReply,
                              cm::Kind::kReady, cm::Kind::kReject}) {
    const cm::Message message{
        .kind = kind, .path_mtu = 5, .gid = wire::IpAddress::from_v4({10, 0, 0, 1})};
    for (std::string& stream : streams)
      stream.append(reinterpret_cast<const char*>(&message), sizeof message);
  }
  return streams;
}

}  // namespace

const FuzzTarget kRdmaCm{"rdma_cm", read_messages, conversations};

}  // namespace mrc::fuzz
