// The default device's link, with several ends in one process.
#include <sys/shm.h>

#include <memory>
#include <vector>

#include "ports/ring/link_end.hpp"
#include "support/catch.hpp"
#include "wire/network_headers.hpp"

using namespace mrc;
using namespace mrc::ring;

namespace {

constexpr size_t kLabelAt = sizeof(wire::EthernetHeader);

struct Link {
  LinkEnd& start(unsigned end) {
    ends.at(end).reset();
    ends[end] = std::make_unique<LinkEnd>(*table, end, 64, 2 * ++starts);
    return *ends[end];
  }

  // Returns false if the link holds the sender back.
  bool send(unsigned from, unsigned to, uint8_t label, path::Plane plane = 0) {
    LinkEnd& end = *ends.at(from);
    wire::Frame frame{};
    REQUIRE(end.allocate({&frame, 1}));
    reinterpret_cast<wire::EthernetHeader*>(frame.data)->destination = config::local_mac(to, plane);
    frame.data[kLabelAt] = label;
    frame.size = 100;
    const bool taken = end.transmit(plane, {&frame, 1}, now) == 1;
    if (!taken) end.release({&frame, 1});
    end.flush();
    return taken;
  }

  // Returns the labels of the frames that have arrived, plus 1000 times their planes.
  std::vector<int> receive(unsigned at) {
    std::vector<int> labels;
    for (size_t before = SIZE_MAX; std::exchange(before, labels.size()) != labels.size();) {
      for (path::Plane plane = 0; plane < config::kLocalPlanes; ++plane) {
        std::array<wire::Frame, 16> frames{};
        const auto burst = std::span(frames).first(ends.at(at)->receive(plane, frames, now));
        for (const wire::Frame& frame : burst)
          labels.push_back(1000 * plane + frame.data[kLabelAt]);
        ends[at]->release(burst);
      }
    }
    return labels;
  }

  // Maps an end's segment for writing, as that end's own stray pointer would have it.
  std::unique_ptr<SegmentHeader, int (*)(const void*)> scribble_on(unsigned end) const {
    const auto id = static_cast<int>(static_cast<uint64_t>((*table)[end].token.load()) & INT32_MAX);
    return {static_cast<SegmentHeader*>(shmat(id, nullptr, 0)), shmdt};
  }

  std::unique_ptr<Table> table = std::make_unique<Table>();
  std::array<std::unique_ptr<LinkEnd>, config::kLocalEnds> ends;
  uint32_t starts = 0;
  Instant now{1s};
};

}  // namespace

TEST_CASE("a frame reaches the end and the plane that it names, and only talking ends are mapped") {
  Link link;
  for (const unsigned end : {0, 1, 63}) link.start(end);
  link.send(0, 63, 7, 2);
  link.send(0, 63, 8, 2);
  link.send(0, 5, 9, 1);
  CHECK(link.receive(1).empty());
  CHECK(link.receive(63) == std::vector{2007, 2008});
  CHECK(link.ends[0]->errors(1) == 1);
  CHECK(link.ends[0]->peers() == only(63));
  CHECK(link.ends[1]->peers() == 0);
}

TEST_CASE("a stream of frames reuses its buffers, and a quiet sender is heard again") {
  Link link;
  link.start(0);
  link.start(1);
  for (int frame = 0; frame < 3000; ++frame) {
    link.send(0, 1, frame % 200);
    if (link.receive(1) != std::vector{frame % 200}) FAIL("frame " << frame);
  }
  CHECK(link.ends[0]->buffers_touched() <= 2);
  link.now += 1s;
  CHECK(link.receive(1).empty());
  CHECK((*link.table)[1].senders == 0);
  link.send(0, 1, 5);
  CHECK(link.receive(1) == std::vector{5});
}

TEST_CASE("ends that have stopped reading hold the sender back only briefly") {
  Link link;
  constexpr unsigned kEnds = 12;
  for (unsigned end = 0; end < kEnds; ++end) link.start(end);
  for (unsigned stopped = 2; stopped < kEnds; ++stopped) {
    size_t frames = 0;
    while (frames <= DescriptorRing::kSlots && link.send(0, stopped, 1)) ++frames;
    REQUIRE(frames <= DescriptorRing::kSlots);
  }
  link.now += LinkEnd::kLongestStall;
  CHECK(link.send(0, 2, 1));
  CHECK(link.ends[0]->errors(0) == 1);
  CHECK(link.send(0, 1, 9));
  CHECK(link.receive(1) == std::vector{9});
}

TEST_CASE(
    "an end's last frames arrive after it has gone, and its successor gets none of its frames") {
  Link link;
  link.start(0);
  link.start(1);
  link.send(0, 1, 1);
  link.send(1, 0, 2);
  link.start(1);
  CHECK(link.receive(0) == std::vector{2});
  CHECK(link.receive(1).empty());
  link.send(0, 1, 3);
  link.send(1, 0, 4);
  CHECK(link.receive(1) == std::vector{3});
  CHECK(link.receive(0) == std::vector{4});

  link.ends[0]->on_departure(1, (*link.table)[1].token);
  link.ends[1].reset();
  link.receive(0);
  CHECK(link.ends[0]->peers() == 0);
}

TEST_CASE("a descriptor that points outside its sender's buffers is counted and skipped") {
  Link link;
  link.start(0);
  link.start(1);
  for (const uint8_t label : {1, 2, 3}) link.send(0, 1, label);
  const auto sender = link.scribble_on(0);
  Descriptor first = sender->rings[1].slots[0];
  Descriptor second = sender->rings[1].slots[1];
  first.buffer = 0xFFFFFF;
  second.size = wire::kFrameCapacity + 1;
  sender->rings[1].slots[0] = first;
  sender->rings[1].slots[1] = second;
  CHECK(link.receive(1) == std::vector{3});
  CHECK(link.ends[1]->errors(0) == 2);
}

TEST_CASE("a receiver cannot release more frames than it was sent") {
  Link link;
  link.start(0);
  link.start(1);
  link.send(0, 1, 1);
  link.receive(1);
  link.send(0, 1, 2);
  link.scribble_on(1)->progress[0].released = 500;
  link.send(0, 1, 3);
  link.send(0, 1, 4);
  CHECK(link.receive(1) == std::vector{2, 3, 4});
}
