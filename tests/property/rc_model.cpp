#include "property/rc_model.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "property/hostile_link.hpp"

namespace mrc::test {
namespace {

using transport::awaits_response;

void require(bool holds, const char* rule) {
  if (!holds) throw Error(EPROTO, "broken: {}", rule);
}

bool is_send(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}
bool is_atomic(ibv_wr_opcode opcode) { return opcode > IBV_WR_RDMA_READ; }
bool has_immediate(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_WRITE_WITH_IMM || opcode == IBV_WR_SEND_WITH_IMM;
}

ibv_wc_opcode completion_of(ibv_wr_opcode opcode) {
  if (is_send(opcode)) return IBV_WC_SEND;
  if (opcode == IBV_WR_RDMA_READ) return IBV_WC_RDMA_READ;
  if (!is_atomic(opcode)) return IBV_WC_RDMA_WRITE;
  return opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD;
}

Bytes random_bytes(size_t length, Random& random) {
  Bytes bytes(length + 8);
  for (size_t at = 0; at < length; at += 8) {
    const uint64_t word = random.next();
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(length);
  return bytes;
}

}  // namespace

RcModel::Area::Area(End& owner, uint32_t first, Random& random)
    : end(owner), base(first), bytes(random_bytes(kArea, random)), writer(kArea) {
  std::ranges::copy(bytes, end.memory.begin() + base);
}

Bytes RcModel::Area::read(const List& list, uint32_t length) const {
  Bytes found;
  for (const Range& range : list) {
    const auto start = bytes.begin() + range.offset;
    found.insert(found.end(), start, start + range.length);
  }
  found.resize(length);
  return found;
}

void RcModel::Area::write(const List& list, const Bytes& given, size_t step) {
  size_t done = 0;
  for (const Range& range : list) {
    const size_t length = std::min<size_t>(range.length, given.size() - done);
    std::copy_n(given.begin() + static_cast<ptrdiff_t>(done), length, bytes.begin() + range.offset);
    std::fill_n(writer.begin() + range.offset, length, static_cast<uint8_t>(step + 1));
    done += length;
  }
}

void RcModel::Area::check(const List& list, size_t steps) const {
  for (const Range& range : list) {
    if (std::memcmp(&bytes[range.offset], &end.memory[base + range.offset], range.length) == 0)
      continue;
    for (size_t at = range.offset; at < range.offset + range.length; ++at) {
      if (writer[at] <= steps && bytes[at] != end.memory[base + at])
        throw Error(EPROTO, "byte {} of step {} differs from the model", base + at, writer[at] - 1);
    }
  }
}

RcModel::RcModel(End& requester, End& responder, Random& random, size_t requests, bool has_fault)
    : random_(random),
      local_(requester, 0, random),
      remote_(responder, kArea, random),
      fault_(has_fault ? random.below(requests) : requests) {
  for (size_t index = 0; index < requests; ++index) {
    Step step = random_step();
    if (index + 1 == requests) step.flags |= IBV_SEND_SIGNALED;
    if (index == fault_) make_faulty(step);
    if (needs_fence(step)) step.flags |= IBV_SEND_FENCE;
    if ((step.flags & IBV_SEND_FENCE) != 0) fenced_ = index;
    if (is_send(step.opcode) || has_immediate(step.opcode)) receives_.push_back(index);
    // A faulty request must change nothing. Later ones may leave anything where they point.
    if (index != fault_) execute(step, index);
    steps_.push_back(std::move(step));
  }
}

uint32_t RcModel::random_length() {
  const uint32_t mtu = 128U << local_.end.terms.mtu;
  return std::min(pick(random_, {0U, 8U, random_.below(130), random_.below(130),
                                 mtu + random_.below(70), mtu, random_.below(4000)}),
                  kArea / 2 + 70);
}

// Half of the ranges start in a narrow stretch, so that requests often overlap.
RcModel::Range RcModel::random_range(uint32_t length, uint32_t alignment) {
  const uint32_t offset = random_.below(random_.chance(0.5) ? 100 : kArea - length - 8);
  return {offset - offset % alignment, length};
}

RcModel::List RcModel::random_list(uint32_t length) {
  List list;
  for (uint32_t more = pick(random_, {0, 0, 1, 3}); more > 0; --more) {
    list.push_back(random_range(random_.below(length + 1)));
    length -= list.back().length;
  }
  list.push_back(random_range(length));
  return list;
}

RcModel::Step RcModel::random_step() {
  Step step{.opcode = static_cast<ibv_wr_opcode>(random_.below(IBV_WR_ATOMIC_FETCH_AND_ADD + 1))};
  step.flags = (random_.chance(0.5) ? IBV_SEND_SIGNALED : 0) |
               (random_.chance(0.05) ? IBV_SEND_FENCE : 0) |
               (random_.chance(0.1) ? IBV_SEND_SOLICITED : 0);
  step.length = is_atomic(step.opcode) ? wire::kAtomicSize : random_length();
  if (!awaits_response(step.opcode) && step.length <= 512 && random_.chance(0.3)) {
    step.flags |= IBV_SEND_INLINE;
    step.inline_data = random_bytes(step.length, random_);
  } else {
    step.local = random_list(step.length);
  }
  step.remote = is_send(step.opcode)
                    ? random_list(step.length + pick(random_, {0U, random_.below(300)}))
                    : List{random_range(step.length, is_atomic(step.opcode) ? 8 : 1)};
  step.swap = random_.next();
  step.compare_add = random_.next();
  if (step.opcode == IBV_WR_ATOMIC_CMP_AND_SWP && random_.chance(0.6))
    std::memcpy(&step.compare_add, &remote_.bytes[step.remote[0].offset], wire::kAtomicSize);
  return step;
}

void RcModel::make_faulty(Step& step) {
  while (step.length == 0 || (step.flags & IBV_SEND_INLINE) != 0) step = random_step();
  const uint32_t error = 1U << random_.below(32);
  // An atomic whose own list is bad still changes the peer's memory.
  if (!is_atomic(step.opcode) && random_.chance(0.3)) {
    step.lkey_error = error;
    step.status = IBV_WC_LOC_PROT_ERR;
  } else if (random_.chance(0.5) || !(is_send(step.opcode) || is_atomic(step.opcode))) {
    step.rkey_error = error;
    step.status = is_send(step.opcode) ? IBV_WC_REM_OP_ERR : IBV_WC_REM_ACCESS_ERR;
    if (is_send(step.opcode)) step.receive_status = IBV_WC_LOC_PROT_ERR;
  } else if (is_send(step.opcode)) {
    step.remote = random_list(random_.below(step.length));
    step.status = IBV_WC_REM_INV_REQ_ERR;
    step.receive_status = IBV_WC_LOC_LEN_ERR;
  } else {
    step.remote[0].offset += 1 + random_.below(7);
    step.status = IBV_WC_REM_INV_REQ_ERR;
  }
}

// An atomic needs no fence against later writes, because the requester holds those back.
bool RcModel::needs_fence(const Step& step) const {
  const auto overlap = [](const List& one, const List& other) {
    return std::ranges::any_of(one, [&](Range a) {
      return std::ranges::any_of(other, [&](Range b) {
        return a.offset < b.offset + b.length && b.offset < a.offset + a.length;
      });
    });
  };
  return std::ranges::any_of(std::span(steps_).subspan(fenced_), [&](const Step& earlier) {
    const bool changes_what_is_read = earlier.opcode == IBV_WR_RDMA_READ &&
                                      step.opcode != IBV_WR_RDMA_READ &&
                                      overlap(earlier.remote, step.remote);
    const bool sends_a_result = awaits_response(earlier.opcode) && !awaits_response(step.opcode) &&
                                overlap(earlier.local, step.local);
    return changes_what_is_read || sends_a_result;
  });
}

void RcModel::execute(const Step& step, size_t index) {
  if (!awaits_response(step.opcode)) {
    const bool is_inline = (step.flags & IBV_SEND_INLINE) != 0;
    return remote_.write(
        step.remote, is_inline ? step.inline_data : local_.read(step.local, step.length), index);
  }
  Bytes found = remote_.read(step.remote, step.length);
  local_.write(step.local, found, index);
  if (!is_atomic(step.opcode)) return;
  uint64_t word = 0;
  std::memcpy(&word, found.data(), sizeof word);
  if (step.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    word += step.compare_add;
  } else if (word == step.compare_add) {
    word = step.swap;
  }
  std::memcpy(found.data(), &word, sizeof word);
  remote_.write(step.remote, found, index);
}

std::vector<ibv_sge> RcModel::elements_of(const Area& area, const List& list,
                                          uint32_t key_error) const {
  std::vector<ibv_sge> elements;
  for (const Range& range : list) {
    elements.push_back(area.end.element(area.base + range.offset, range.length));
    elements.back().lkey ^= key_error;
  }
  return elements;
}

void RcModel::post() {
  if (posted_ == steps_.size()) return;
  const Step& step = steps_[posted_];
  std::vector<ibv_sge> list = elements_of(local_, step.local, step.lkey_error);
  if ((step.flags & IBV_SEND_INLINE) != 0)
    list = {{reinterpret_cast<uintptr_t>(step.inline_data.data()), step.length, 0}};
  ibv_send_wr request{posted_,     nullptr,   list.data(), static_cast<int>(list.size()),
                      step.opcode, step.flags};
  request.imm_data = static_cast<uint32_t>(posted_++);
  const ibv_sge target = elements_of(remote_, step.remote, step.rkey_error)[0];
  if (is_atomic(step.opcode)) {
    request.wr.atomic = {target.addr, step.compare_add, step.swap, target.lkey};
  } else {
    request.wr.rdma = {target.addr, target.lkey};
  }
  require(local_.end.post(request) == 0, "a request is taken");
}

void RcModel::post_receive() {
  if (receives_posted_ == receives_.size()) return;
  const Step& step = steps_[receives_[receives_posted_++]];
  require(remote_.end.post_receive(elements_of(remote_, is_send(step.opcode) ? step.remote : List(),
                                               step.rkey_error)) == 0,
          "a receive is taken");
}

void RcModel::check_completions() {
  while (receives_seen_ < remote_.end.received.size())
    check_receive(remote_.end.received[receives_seen_++]);
  while (sends_seen_ < local_.end.sent.size()) check_send(local_.end.sent[sends_seen_++]);
}

void RcModel::check_receive(const ibv_wc& completion) {
  require(completion.wr_id + 1 == receives_seen_, "receives complete once each, in order");
  const size_t index = receives_.at(completion.wr_id);
  const Step& step = steps_[index];
  // Later requests may be carried out before the requester finds a READ's list to be bad.
  const bool goes_on = fault_ < steps_.size() && steps_[fault_].opcode == IBV_WR_RDMA_READ &&
                       steps_[fault_].lkey_error != 0;
  if (index > fault_ && goes_on) return;
  const ibv_wc_status expected = index < fault_ ? IBV_WC_SUCCESS
                                 : index == fault_ && step.receive_status != IBV_WC_SUCCESS
                                     ? step.receive_status
                                     : IBV_WC_WR_FLUSH_ERR;
  require(completion.status == expected, "a receive has the model's status");
  if (expected != IBV_WC_SUCCESS) return;
  require(completion.opcode == (is_send(step.opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM) &&
              completion.byte_len == step.length,
          "a receive gives its message's opcode and length");
  require(has_immediate(step.opcode)
              ? completion.wc_flags == IBV_WC_WITH_IMM && completion.imm_data == index
              : completion.wc_flags == 0,
          "a receive gives its message's immediate");
  for (; remote_checked_ <= index; ++remote_checked_)
    remote_.check(steps_[remote_checked_].remote, remote_checked_ + 1);
}

void RcModel::check_send(const ibv_wc& completion) {
  const size_t index = completion.wr_id;
  require(index >= completed_ && index < posted_, "requests complete once each, in order");
  for (; completed_ <= index; ++completed_) {
    const Step& step = steps_[completed_];
    const bool must_show = completed_ >= fault_ || (step.flags & IBV_SEND_SIGNALED) != 0;
    require(must_show == (completed_ == index), "exactly the signalled and failed requests show");
    if (completed_ >= fault_) continue;
    local_.check(step.local, completed_ + 1);
    remote_.check(step.remote, completed_ + 1);
  }
  const Step& step = steps_[index];
  if (const auto status = index > fault_ ? IBV_WC_WR_FLUSH_ERR : step.status;
      completion.status != status) {
    throw Error(EPROTO, "step {}, of opcode {}, has the status {} and not {}; step {} is faulty",
                index, static_cast<int>(step.opcode), static_cast<int>(completion.status),
                static_cast<int>(status), fault_);
  }
  require(index >= fault_ || (completion.opcode == completion_of(step.opcode) &&
                              completion.byte_len == step.length),
          "a completion gives its request's opcode and length");
}

void RcModel::check_end() const {
  require(finished(), "every request ends");
  require(receives_seen_ >= static_cast<size_t>(std::ranges::count_if(
                                receives_, [&](size_t index) { return index < fault_; })),
          "every message completes its receive");
  for (const Area* area : {&local_, &remote_}) area->check({{0, kArea}}, fault_);
}

}  // namespace mrc::test
