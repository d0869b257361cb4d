#include "objects/send_batch.hpp"

#include <memory>
#include <utility>

#include "objects/boundary.hpp"
#include "objects/opcode_names.hpp"
#include "objects/qp.hpp"

namespace mrc::api {
namespace {

SendBatch& batch_of(ibv_qp_ex* qp) { return static_cast<Qp*>(qp)->batch(); }

ibv_send_wr rdma(ibv_wr_opcode opcode, uint32_t key, uint64_t address, __be32 immediate = 0) {
  return {.opcode = opcode, .imm_data = immediate, .wr = {.rdma = {address, key}}};
}

ibv_send_wr atomic(ibv_wr_opcode opcode, uint32_t key, uint64_t address, uint64_t compare_add,
                   uint64_t swap) {
  return {.opcode = opcode, .wr = {.atomic = {address, compare_add, swap, key}}};
}

}  // namespace

void SendBatch::install(ibv_qp_ex& qp) {
  qp.wr_start = [](ibv_qp_ex* self) { batch_of(self).start(*self); };
  qp.wr_complete = [](ibv_qp_ex* self) { return batch_of(self).complete(*self); };
  qp.wr_abort = [](ibv_qp_ex* self) { batch_of(self).building_.unlock(); };

  qp.wr_rdma_write = [](ibv_qp_ex* self, uint32_t key, uint64_t address) {
    add(self, "ibv_wr_rdma_write", rdma(IBV_WR_RDMA_WRITE, key, address));
  };
  qp.wr_rdma_write_imm = [](ibv_qp_ex* self, uint32_t key, uint64_t address, __be32 immediate) {
    add(self, "ibv_wr_rdma_write_imm", rdma(IBV_WR_RDMA_WRITE_WITH_IMM, key, address, immediate));
  };
  qp.wr_rdma_read = [](ibv_qp_ex* self, uint32_t key, uint64_t address) {
    add(self, "ibv_wr_rdma_read", rdma(IBV_WR_RDMA_READ, key, address));
  };
  qp.wr_send = [](ibv_qp_ex* self) { add(self, "ibv_wr_send", {.opcode = IBV_WR_SEND}); };
  qp.wr_send_imm = [](ibv_qp_ex* self, __be32 immediate) {
    add(self, "ibv_wr_send_imm", {.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = immediate});
  };
  qp.wr_atomic_cmp_swp = [](ibv_qp_ex* self, uint32_t key, uint64_t address, uint64_t compare,
                            uint64_t swap) {
    add(self, "ibv_wr_atomic_cmp_swp",
        atomic(IBV_WR_ATOMIC_CMP_AND_SWP, key, address, compare, swap));
  };
  qp.wr_atomic_fetch_add = [](ibv_qp_ex* self, uint32_t key, uint64_t address, uint64_t addend) {
    add(self, "ibv_wr_atomic_fetch_add",
        atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, key, address, addend, 0));
  };
  qp.wr_set_ud_addr = [](ibv_qp_ex* self, ibv_ah* ah, uint32_t qpn, uint32_t q_key) {
    batch_of(self).set_datagram_address(*self, ah, qpn, q_key);
  };
  qp.wr_set_sge = [](ibv_qp_ex* self, uint32_t key, uint64_t address, uint32_t length) {
    const ibv_sge sge{address, length, key};
    batch_of(self).set_sges({&sge, 1});
  };
  qp.wr_set_sge_list = [](ibv_qp_ex* self, size_t count, const ibv_sge* sges) {
    if (count > static_cast<Qp*>(self)->request().limits.max_send_sge) {
      return batch_of(self).fail(EINVAL);
    }
    batch_of(self).set_sges({sges, count});
  };
  qp.wr_set_inline_data_list = [](ibv_qp_ex* self, size_t count, const ibv_data_buf* buffers) {
    batch_of(self).set_inline({buffers, count},
                              static_cast<Qp*>(self)->request().limits.max_inline_data);
  };
  qp.wr_set_inline_data = [](ibv_qp_ex* self, void* data, size_t length) {
    const ibv_data_buf buffer{data, length};
    self->wr_set_inline_data_list(self, 1, &buffer);
  };

  qp.wr_atomic_write = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_atomic_write"); };
  qp.wr_bind_mw = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_bind_mw"); };
  qp.wr_local_inv = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_local_inv"); };
  qp.wr_send_inv = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_send_inv"); };
  qp.wr_send_tso = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_send_tso"); };
  qp.wr_set_xrc_srqn = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_set_xrc_srqn"); };
#ifdef MRC_VERBS_HAVE_FLUSH
  qp.wr_flush = [](ibv_qp_ex* self, auto...) { refuse(self, "ibv_wr_flush"); };
#endif
}

void SendBatch::refuse(ibv_qp_ex* qp, const char* call) noexcept {
  batch_of(qp).fail(or_errno_on_data_path("ibv_wr_complete", [&] {
    throw unsupported_operation(call, static_cast<Qp*>(qp)->request().ordering);
  }));
}

void SendBatch::start(ibv_qp_ex& qp) {
  // In a forked child, one of the parent's threads may have left the mutex locked and the batch
  // half built. The child starts afresh, and complete() then refuses the batch.
  if (static_cast<Qp&>(qp).owner().device().forked()) [[unlikely]]
    std::construct_at(this);
  building_.lock();
  error_ = 0;
  requests_.clear();
  sges_.clear();
  inline_data_.clear();
}

void SendBatch::add(ibv_qp_ex* qp, const char* call, ibv_send_wr request) noexcept {
  if (!static_cast<Qp*>(qp)->protocol().setup().supports(request.opcode)) return refuse(qp, call);
  request.wr_id = qp->wr_id;
  request.send_flags = qp->wr_flags & ~unsigned{IBV_SEND_INLINE};
  SendBatch& batch = batch_of(qp);
  batch.fail(or_errno_on_data_path(call, [&] { batch.requests_.push_back(request); }));
}

void SendBatch::set_datagram_address(const ibv_qp_ex& qp, ibv_ah* ah, uint32_t qpn,
                                     uint32_t q_key) noexcept {
  if (qp.qp_base.qp_type != IBV_QPT_UD || requests_.empty()) return fail(EINVAL);
  requests_.back().wr.ud = {ah, qpn, q_key};
}

template <typename Step>
void SendBatch::amend_last(Step step) noexcept {
  if (error_ != 0 || requests_.empty() || requests_.back().num_sge != 0) return fail(EINVAL);
  fail(or_errno_on_data_path("ibv_wr_set", [&] { return step(requests_.back()); }));
}

void SendBatch::set_sges(std::span<const ibv_sge> sges) noexcept {
  amend_last([&](ibv_send_wr& request) {
    sges_.insert(sges_.end(), sges.begin(), sges.end());
    request.num_sge = static_cast<int>(sges.size());
    return 0;
  });
}

// The data is copied, because the program may reuse its buffers as soon as this returns.
void SendBatch::set_inline(std::span<const ibv_data_buf> buffers, size_t limit) noexcept {
  amend_last([&](ibv_send_wr& request) {
    const size_t offset = inline_data_.size();
    for (const ibv_data_buf& buffer : buffers) {
      if (buffer.length > limit - (inline_data_.size() - offset)) return EINVAL;
      const auto* bytes = static_cast<const uint8_t*>(buffer.addr);
      inline_data_.insert(inline_data_.end(), bytes, bytes + buffer.length);
    }
    sges_.push_back({offset, static_cast<uint32_t>(inline_data_.size() - offset), 0});
    request.num_sge = 1;
    request.send_flags |= IBV_SEND_INLINE;
    return 0;
  });
}

int SendBatch::complete(ibv_qp_ex& qp) noexcept {
  const std::lock_guard held(building_, std::adopt_lock);
  if (error_ != 0) return errno = error_;
  ibv_sge* next = sges_.data();
  for (ibv_send_wr& request : requests_) {
    request.sg_list = std::exchange(next, next + request.num_sge);
    if ((request.send_flags & IBV_SEND_INLINE) != 0) {
      request.sg_list->addr += reinterpret_cast<uintptr_t>(inline_data_.data());
    }
  }
  return static_cast<Qp&>(qp).post_all(requests_);
}

}  // namespace mrc::api
