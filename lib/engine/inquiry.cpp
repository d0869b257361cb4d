#include "engine/inquiry.hpp"

#include <deque>
#include <mutex>
#include <numeric>
#include <thread>

#include "base/error.hpp"

namespace mrc::engine {

std::vector<Answer> inquire(Device& device, std::span<const Question> questions,
                            Duration patience) {
  static std::timed_mutex one_at_a_time;
  const std::unique_lock turn(one_at_a_time, std::chrono::system_clock::now() + 5s);
  if (!turn) throw Error(EAGAIN, "other endpoint operations are under way; try again");

  auto held = device.lock();
  Worker& first = device.workers()[0];
  transport::EndpointOperations& endpoint = first.engine->agent().endpoint();
  std::deque<transport::Directory::Hold> nodes;
  for (const Question& question : questions) {
    nodes.emplace_back(first.context->directory, first.context->settings, question.to);
  }
  std::vector<size_t> unsent(questions.size());
  std::iota(unsent.begin(), unsent.end(), 0);
  endpoint.begin_inquiry(questions.size());

  for (const Instant start = Runner::now();;) {
    first.runner->poll();
    const Instant now = Runner::now();
    std::erase_if(unsent, [&](size_t index) { return endpoint.ask(index, questions[index], now); });
    first.runner->send_now(now);
    if (endpoint.answers().size() == questions.size() || now - start >= patience)
      return endpoint.answers();
    if (now - start > 200us) first.runner->hand_over();
    held.unlock();
    // Most answers take microseconds, which a nap would add to.
    now - start > 200us ? std::this_thread::sleep_for(200us) : std::this_thread::yield();
    held.lock();
  }
}

}  // namespace mrc::engine
