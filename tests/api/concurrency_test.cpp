// Threads and child processes. These also run under TSan.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "api/loop.hpp"
#include "base/files.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

// Runs `work` on that many threads, and returns whether it was true on all.
bool on_threads(size_t count, const std::function<bool(size_t)>& work) {
  std::atomic<bool> worked = true;
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      if (!work(index)) worked = false;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return worked;
}

}  // namespace

TEST_CASE("threads post, poll, register and make queues at the same time", "[threads]") {
  std::array<Loopback, 3> loops;
  CHECK(on_threads(loops.size(), [&](size_t index) {
    Loopback& loop = loops[index];
    for (uint32_t length = 1; length < 100000; length += 499) {
      ibv_mr* mr = ibv_reg_mr(loop.pd.get(), loop.memory.data(), length, 0);
      ibv_cq* cq = ibv_create_cq(loops[0].verbs.get(), 1, nullptr, nullptr, 0);
      ibv_qp_init_attr init{nullptr, cq, loops[0].cq.get(), nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC};
      ibv_qp* qp = ibv_create_qp(loops[0].pd.get(), &init);
      if (loop.post(loop.write(length)) != 0 || !loop.succeeds() || !loop.arrived(length))
        return false;
      if (ibv_destroy_qp(qp) != 0 || ibv_destroy_cq(cq) != 0 || ibv_dereg_mr(mr) != 0) return false;
    }
    return true;
  }));
}

TEST_CASE("threads share one QP and one CQ, and each completion is seen once", "[threads]") {
  constexpr size_t kThreads = 3;
  constexpr size_t kEach = 500;
  Loopback loop;
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(loop.qp.get());
  ibv_cq_ex* cq = loop.extended_cq();
  std::vector<std::atomic<int>> seen(kThreads * kEach);
  std::atomic<size_t> completed = 0;
  const auto collect = [&] {
    ibv_poll_cq_attr attr{};
    if (ibv_start_poll(cq, &attr) != 0) return;
    ++seen.at(cq->wr_id);
    ibv_end_poll(cq);
    ++completed;
  };
  const auto post = [&](uint64_t id) {
    const auto source = reinterpret_cast<uintptr_t>(&loop.memory[id]);
    ibv_wr_start(qp);
    qp->wr_id = id;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, loop.mr->rkey, source + Loopback::kHalf);
    ibv_wr_set_sge(qp, loop.mr->lkey, source, 1);
    return ibv_wr_complete(qp) == 0;
  };
  CHECK(on_threads(kThreads, [&](size_t thread) {
    size_t next = 0;
    return eventually([&] {
      if (next < kEach && post(thread * kEach + next)) ++next;
      collect();
      return completed == seen.size();
    });
  }));
  CHECK(std::all_of(seen.begin(), seen.end(), [](const auto& count) { return count == 1; }));
  CHECK(loop.arrived(seen.size()));
}

TEST_CASE("one thread sleeps on a channel while another posts", "[threads]") {
  const TestDevice device;
  const auto channel = own(ibv_create_comp_channel(device.verbs.get()), ibv_destroy_comp_channel);
  Loopback loop(channel.get());
  constexpr int kWrites = 200;
  CHECK(on_threads(2, [&](size_t thread) {
    int count = 0;
    if (thread == 0) {
      return eventually(
          [&] { return (count += loop.post(loop.write(100)) == 0 ? 1 : 0) == kWrites; });
    }
    for (;;) {
      if (ibv_req_notify_cq(loop.cq.get(), 0) != 0) return false;
      for (ibv_wc done{}; ibv_poll_cq(loop.cq.get(), 1, &done) == 1;) ++count;
      if (count == kWrites) return true;
      ibv_cq* cq = nullptr;
      void* owner = nullptr;
      if (!readable(channel->fd, 20s) || ibv_get_cq_event(channel.get(), &cq, &owner) != 0)
        return false;
      ibv_ack_cq_events(cq, 1);
    }
  }));
}

TEST_CASE("a forked child is refused, and does the parent no harm") {
  const TestDevice device;
  const auto channel = own(ibv_create_comp_channel(device.verbs.get()), ibv_destroy_comp_channel);
  Loopback loop(channel.get());
  REQUIRE(ibv_req_notify_cq(loop.cq.get(), 0) == 0);
  REQUIRE(loop.post(loop.write(8)) == 0);
  REQUIRE(readable(channel->fd, 20s));
  REQUIRE(loop.post(loop.write(TestDevice::kHalf)) == 0);

  REQUIRE(std::system("exit 0") == 0);  // NOLINT(cert-env33-c)
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    ibv_cq* cq = nullptr;
    void* owner = nullptr;
    const bool refused = loop.post(loop.write(8)) == EPERM &&
                         ibv_destroy_qp(loop.qp.get()) == EPERM &&
                         ibv_get_cq_event(channel.get(), &cq, &owner) == -1;
    std::exit(refused ? 0 : 1);  // through our exit handlers
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  const auto is_link_file = [](const std::filesystem::path& path) {
    return path.filename().string().starts_with(fmt::format("test-{}.", getpid()));
  };
  CHECK(
      std::ranges::any_of(std::filesystem::directory_iterator(private_directory()), is_link_file));
  CHECK(readable(channel->fd));
  CHECK(loop.succeeds());
  CHECK(loop.succeeds());
  CHECK(loop.arrived(TestDevice::kHalf));
}
