#include "objects/cq_reader.hpp"

#include "objects/cq.hpp"

namespace mrc::api {
namespace {

CqReader& reader_of(ibv_cq_ex* cq) { return static_cast<Cq*>(cq)->reader(); }

}  // namespace

template <auto Field, typename Result>
Result CqReader::read(ibv_cq_ex* cq) {
  return static_cast<Result>(reader_of(cq).current_.*Field);
}

void CqReader::install(ibv_cq_ex& cq) {
  cq.start_poll = [](ibv_cq_ex* self, ibv_poll_cq_attr* attributes) {
    if (attributes != nullptr && attributes->comp_mask != 0) return EINVAL;
    // In a forked child, one of the parent's threads may hold the mutex for ever.
    if (static_cast<Cq*>(self)->owner().device().forked()) return EPERM;
    std::unique_lock held(reader_of(self).reading_);
    const int error = reader_of(self).advance(*self);
    if (error == 0) held.release();  // The mutex stays locked until end_poll.
    return error;
  };
  cq.next_poll = [](ibv_cq_ex* self) { return reader_of(self).advance(*self); };
  cq.end_poll = [](ibv_cq_ex* self) { reader_of(self).reading_.unlock(); };

  cq.read_opcode = read<&ibv_wc::opcode>;
  cq.read_vendor_err = read<&ibv_wc::vendor_err>;
  cq.read_byte_len = read<&ibv_wc::byte_len>;
  cq.read_imm_data = [](ibv_cq_ex* self) { return reader_of(self).current_.imm_data; };
  cq.read_qp_num = read<&ibv_wc::qp_num>;
  cq.read_src_qp = read<&ibv_wc::src_qp>;
  cq.read_wc_flags = read<&ibv_wc::wc_flags>;
  cq.read_slid = read<&ibv_wc::slid>;
  cq.read_sl = read<&ibv_wc::sl>;
  cq.read_dlid_path_bits = read<&ibv_wc::dlid_path_bits>;

  // No CQ can be created with these fields, but a program may read them all the same.
  cq.read_completion_ts = [](ibv_cq_ex*) { return uint64_t{0}; };
  cq.read_completion_wallclock_ns = cq.read_completion_ts;
  cq.read_cvlan = [](ibv_cq_ex*) { return uint16_t{0}; };
  cq.read_flow_tag = [](ibv_cq_ex*) { return uint32_t{0}; };
  cq.read_tm_info = [](ibv_cq_ex*, ibv_wc_tm_info* info) { *info = {}; };
}

int CqReader::advance(ibv_cq_ex& cq) {
  const int count = Cq::poll(ibv_cq_ex_to_cq(&cq), 1, &current_);
  if (count <= 0) return count == 0 ? ENOENT : -count;
  cq.status = current_.status;
  cq.wr_id = current_.wr_id;
  return 0;
}

}  // namespace mrc::api
