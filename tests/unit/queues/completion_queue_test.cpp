// How a CQ drops the completions of a work queue that is destroyed.
#include "queues/completion_queue.hpp"

#include <array>
#include <deque>
#include <vector>

#include "base/random.hpp"
#include "support/catch.hpp"
#include "support/instructions.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::transport;

TEST_CASE("a CQ keeps its order and all its room while work queues come and go") {
  Random random(seed());
  CompletionQueue cq(16, [](auto /*event*/) {});
  std::array<QueueSlots, 6> queues;
  std::deque<ibv_wc> model;
  for (uint64_t step = 0; step < 20000; ++step) {
    const uint32_t queue = random.below(queues.size());
    if (random.chance(0.1)) {
      cq.forget(queues[queue]);
      std::erase_if(model, [&](const ibv_wc& each) { return each.qp_num == queue; });
    } else if (model.size() < cq.capacity() && random.chance(0.85)) {
      model.push_back({.wr_id = step, .qp_num = queue});
      if (!cq.push(model.back(), queues[queue], queues[queue].take())) FAIL("overrun at " << step);
    } else {
      std::array<ibv_wc, 2> polled{};
      const size_t count = cq.poll(polled).count;
      for (size_t i = 0; i < count; ++i, model.pop_front()) {
        if (model.empty() || polled[i].wr_id != model.front().wr_id) FAIL("wrong at " << step);
      }
    }
    if (cq.size() != model.size()) FAIL("wrong size at " << step);
  }
}

TEST_CASE("dropping a work queue's completions does not walk those of the others", "[huge]") {
  const auto cost_among = [](size_t count) {
    CompletionQueue cq(count, [](auto /*event*/) {});
    std::vector<QueueSlots> queues(count);
    for (QueueSlots& queue : queues) cq.push({}, queue, queue.take());
    return instructions_of([&] { cq.forget(queues[count / 2]); });
  };
  CHECK(cost_among(2000) <= 2 * cost_among(20));
}
