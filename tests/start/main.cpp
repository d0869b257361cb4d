// Makes a device, PD, channel, CQ, MR and QP in one child process after another, since a device
// starts once. In each, one more allocation or system call succeeds before one fails.
//   failing_start allocations [EVERY]   fails every EVERYth, from a place that the seed chooses
//   failing_start calls [NAME...]       fails each call of system_calls.cpp, or each of those named
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <mrc_ext.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <memory>
#include <span>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "start/system_calls.hpp"
#include "support/allocations.hpp"

namespace mrc::test {
namespace {

// What a child tells its parent.
struct Outcome {
  bool met_failure;
  bool works;
  bool ended_well;
  size_t descriptors;
  std::array<char, 64> failed_call;
};

Outcome* outcome = nullptr;
std::span<char*> chosen_calls;
std::atomic<int64_t> turns_until_failure = -1;

// The first two times that the program comes this way count. A loop's third turn is like its
// second.
bool is_turn_to_fail() {
  static std::array<std::atomic<uint16_t>, 1 << 20> visits;
  if (turns_until_failure < 0) return false;
  std::array<void*, 128> frames{};
  uint64_t way = 0;
  backtrace(frames.data(), frames.size());
  for (void* frame : frames) way = mix(way + reinterpret_cast<uintptr_t>(frame));
  return visits[way % visits.size()]++ < 2 && turns_until_failure-- == 0;
}

bool is_calls_turn(std::string_view call) {
  const bool is_chosen = chosen_calls.empty() || std::ranges::count(chosen_calls, call) > 0;
  if (!is_chosen || !is_turn_to_fail()) return false;
  call.copy(outcome->failed_call.data(), outcome->failed_call.size() - 1);
  return true;
}

void demand(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s. Last error: %s\n", what, mrc_ext_last_error());
  _exit(1);
}

template <typename T, typename Make>
auto made_by_second_try(Make make, int (*destroy)(T*)) {
  T* object = make();
  if (object == nullptr) {
    demand(errno != 0 && *mrc_ext_last_error() != '\0', "a failure has a code and a message");
    object = make();
  }
  return std::unique_ptr<T, int (*)(T*)>(object, destroy);
}

ibv_context* open_last_device() {
  int count = 0;
  ibv_device** list = ibv_get_device_list(&count);
  if (list == nullptr) return nullptr;
  ibv_context* verbs = ibv_open_device(list[count - 1]);
  ibv_free_device_list(list);
  return verbs;
}

void write_to_itself(ibv_qp* qp, const ibv_mr& region) {
  ibv_qp_attr attr{.path_mtu = IBV_MTU_256, .dest_qp_num = qp->qp_num};
  attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  attr.ah_attr.is_global = 1;
  demand(ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid) == 0, "there is a GID");
  for (const auto& [state, mask] :
       {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
    attr.qp_state = state;
    demand(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask) == 0, "the QP connects");
  }
  ibv_sge piece{reinterpret_cast<uintptr_t>(region.addr), 1, region.lkey};
  ibv_send_wr write{1, nullptr, &piece, 1, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED};
  write.wr.rdma = {piece.addr + 1, region.rkey};
  ibv_send_wr* refused = nullptr;
  demand(ibv_post_send(qp, &write, &refused) == 0, "a write is taken");
  ibv_wc completion{};
  while (ibv_poll_cq(qp->send_cq, 1, &completion) == 0) continue;
  demand(completion.status == IBV_WC_SUCCESS && static_cast<char*>(region.addr)[1] == 'x',
         "the write arrives");
}

void make_everything() {
  std::array<char, 2> memory{'x'};
  const auto verbs = made_by_second_try(open_last_device, ibv_close_device);
  demand(verbs != nullptr, "the device opens");
  const auto pd = made_by_second_try([&] { return ibv_alloc_pd(verbs.get()); }, ibv_dealloc_pd);
  const auto channel = made_by_second_try([&] { return ibv_create_comp_channel(verbs.get()); },
                                          ibv_destroy_comp_channel);
  const auto cq = made_by_second_try(
      [&] { return ibv_create_cq(verbs.get(), 4, nullptr, channel.get(), 0); }, ibv_destroy_cq);
  const auto mr = made_by_second_try(
      [&] {
        return ibv_reg_mr(pd.get(), memory.data(), memory.size(),
                          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
      },
      ibv_dereg_mr);
  demand(pd && channel && cq && mr, "what failed can be made again");
  ibv_qp_init_attr init{nullptr, cq.get(), cq.get(), nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC};
  const auto qp =
      made_by_second_try([&] { return ibv_create_qp(pd.get(), &init); }, ibv_destroy_qp);

  outcome->met_failure = turns_until_failure.exchange(-1) < 0;
  // Ports that have failed to start are not tried again.
  outcome->works = qp != nullptr;
  if (qp) write_to_itself(qp.get(), *mr);
}

Outcome run_child(bool fails_calls, int64_t spared) {
  *outcome = {};
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    turns_until_failure = spared;
    should_fail = fails_calls ? is_calls_turn : nullptr;
    allocation_judge() = fails_calls ? nullptr : is_turn_to_fail;
    make_everything();
    outcome->descriptors = names_in("/proc/self/fd").size();
    std::exit(0);  // where LeakSanitizer looks
  }
  int status = -1;
  const bool has_ended = waitpid(child, &status, 0) == child;
  outcome->ended_well = has_ended && status == 0;
  return *outcome;
}

// Returns whether all went well.
bool fail_each(bool fails_calls, int64_t first, int64_t stride) {
  const Outcome sound = run_child(fails_calls, INT64_MAX);
  demand(sound.ended_well && sound.works, "the device works when nothing fails");
  int failures = 0;
  int survived = 0;
  int faults = 0;
  for (int64_t spared = first;; spared += stride, ++failures) {
    const Outcome seen = run_child(fails_calls, spared);
    const bool is_fault = !seen.ended_well || seen.descriptors > sound.descriptors;
    if (!is_fault && !seen.met_failure) break;
    if (fails_calls) fmt::print("{}: {}\n", seen.failed_call.data(), seen.works ? "works" : "ends");
    if (is_fault) {
      fmt::print("{} after failure number {}\n",
                 seen.ended_well ? "More open descriptors" : "A crash or a leak", spared);
    }
    survived += seen.works ? 1 : 0;
    if (is_fault && ++faults == 20) break;
  }
  fmt::print("{} failures, and the device worked after {}\n", failures, survived);
  return faults == 0;
}

}  // namespace
}  // namespace mrc::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace mrc::test;
  demand(argc >= 2, "it is told to fail allocations or calls");
  const auto driver = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "..";
  dpdk_driver = dlopen((driver / "libmrc-dpdk.so").c_str(), RTLD_NOW);
  demand(dpdk_driver != nullptr, "the DPDK driver is built");
  outcome = static_cast<Outcome*>(
      mmap(nullptr, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (std::string_view(argv[1]) == "calls") {
    chosen_calls = std::span(argv + 2, argv + argc);
    return fail_each(true, 0, 1) ? 0 : 1;
  }
  const int64_t stride = argc > 2 ? std::stoll(argv[2]) : 1;
  const int64_t seed = std::stoll(mrc::environment("MRC_TEST_SEED").value_or("1"));
  return fail_each(false, seed % stride, stride) ? 0 : 1;
}
