#include "runtime/runner/linger.hpp"

#include "support/catch.hpp"

using mrc::runtime::Linger;

namespace {

enum class Answer : uint8_t { kNone, kWhilePolling, kSoon, kLate };

struct Program {
  // Posts, takes the completion and gets the answer. Returns how often the poll lingered.
  int rounds(int count, Answer answer) {
    int lingered = 0;
    for (int round = 0; round < count; ++round) {
      linger.on_post(messages);
      linger.on_poll();
      if (linger.begin()) {
        ++lingered;
        answer == Answer::kSoon ? linger.on_answered_in_time() : linger.on_timed_out();
      }
      if (answer == Answer::kWhilePolling) linger.on_poll();
      if (answer != Answer::kNone) ++messages;
    }
    return lingered;
  }

  Linger linger;
  uint64_t messages = 0;
};

}  // namespace

TEST_CASE("a poll never lingers for a program that gets no answers, or polls for them") {
  CHECK(Program().rounds(1000, Answer::kNone) == 0);
  CHECK(Program().rounds(1000, Answer::kWhilePolling) == 0);
}

TEST_CASE("a poll lingers from the first answer that came unasked, until one fails to come") {
  Program program;
  CHECK(program.rounds(1000, Answer::kSoon) == 999);
  CHECK(program.rounds(1000, Answer::kNone) == 1);
}

TEST_CASE("late answers make lingering rare, and prompt ones bring it back") {
  Program program;
  CHECK(program.rounds(10000, Answer::kLate) < 50);
  CHECK(program.rounds(1000, Answer::kSoon) > 700);
}
