#include "runtime/runner/post_streaks.hpp"

#include "support/catch.hpp"

using mrc::runtime::PostStreaks;

TEST_CASE("a second request waits for the poll only while the program streams") {
  PostStreaks streaks;
  const auto post_and_poll = [&](size_t posts) {
    for (; posts > 0; --posts) streaks.on_post();
    streaks.on_poll();
    streaks.on_poll();
  };
  for (size_t streak = 0; streak < PostStreaks::kLongStreaks; ++streak) {
    CHECK_FALSE(streaks.may_wait(PostStreaks::kBusyPipeline - 1));
    CHECK(streaks.may_wait(PostStreaks::kBusyPipeline));
    post_and_poll(PostStreaks::kBusyPipeline + 1);
  }
  CHECK(streaks.may_wait(1));
  CHECK_FALSE(streaks.may_wait(0));
  streaks.on_post();
  CHECK(streaks.may_wait(0));

  SECTION("a short streak ends that") { post_and_poll(PostStreaks::kBusyPipeline - 1); }
  SECTION("so does a streak that no poll follows") { streaks.on_neglect(); }
  CHECK_FALSE(streaks.may_wait(1));
}
