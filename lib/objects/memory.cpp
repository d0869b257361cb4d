#include "objects/memory.hpp"

#include <sys/mman.h>

#include <atomic>
#include <memory>
#include <utility>

#include "objects/boundary.hpp"
#include "objects/limits.hpp"
#include "runtime/run_record.hpp"

namespace mrc::api {
namespace {

constexpr unsigned kOptionalAccess = 0x3FF00000;  // A device may ignore these flags.
constexpr unsigned kKnownAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                                  IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | kOptionalAccess;

void check_access(unsigned access) {
  if ((access & ~kKnownAccess) != 0)
    throw Error(EINVAL, "unknown access flags {:#x}", access & ~kKnownAccess);
  if ((access & IBV_ACCESS_ON_DEMAND) != 0) {
    throw Error(EOPNOTSUPP, "this device has no on-demand paging; leave out IBV_ACCESS_ON_DEMAND");
  }
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
      (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    throw Error(EINVAL, "remote write or atomic access needs IBV_ACCESS_LOCAL_WRITE too");
  }
}

// Populates the region's pages, in place of a NIC's pinning. A bad range then fails at registration
// and not when a packet arrives, and the data path takes no page fault.
void fault_in(const Mr::Range& range, bool writable) {
  if (range.length == 0) return;
  const auto start = reinterpret_cast<uintptr_t>(range.start);
  if (start + range.length < start || range.iova + (range.length - 1) < range.iova) {
    throw Error(EINVAL, "a region of {} bytes at that address would wrap round the address space",
                range.length);
  }
  const size_t lead = start % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* page = static_cast<uint8_t*>(range.start) - lead;
  // MADV_POPULATE_READ and MADV_POPULATE_WRITE need Linux 5.14.
  const bool can_populate = madvise(page, 0, MADV_POPULATE_READ) == 0;
  const int result = can_populate ? madvise(page, lead + range.length,
                                            writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ)
                                  : msync(page, lead + range.length, MS_ASYNC);
  if (result != 0) {
    throw Error(EFAULT, "the {} bytes at {} are not all {} host memory", range.length, range.start,
                writable ? "writable" : "readable");
  }
}

}  // namespace

Pd::Pd(Context& owner) : ibv_pd{}, owner_(owner), on_context_(owner.dependents()) {
  static std::atomic<uint32_t> next_id = 1;
  context = &owner.verbs();
  handle = next_id++;
}

Pd* Pd::create(Context& owner) {
  runtime::record_use(runtime::Use::kPrepared);
  owner.check_gid();
  const auto held = owner.device().lock_for_query();
  // A PD is for QPs, so a process that can never start the ports learns that here.
  if (!owner.device().started()) owner.device().ports().check_descriptor_limit();
  owner.device().claim();
  return new Pd(owner);
}

void Pd::destroy(Pd& pd) {
  pd.dependents_.require_none("the PD");
  delete &pd;
}

Pd& Pd::from(ibv_pd* pd) {
  if (Context::owner_of(required(pd, "pd").context) == nullptr) {
    throw Error(EINVAL, "the PD belongs to another device; link -lmrc before -libverbs");
  }
  return static_cast<Pd&>(*pd);
}

Mr* Mr::create(Pd& domain, const Range& range, unsigned access) {
  std::unique_ptr<Mr> mr(new Mr);
  mr->bind(domain, range, access);
  return mr.release();
}

void Mr::bind(Pd& domain, const Range& range, unsigned access) {
  check_access(access);
  domain.owner().check_gid();
  fault_in(range, (access & IBV_ACCESS_LOCAL_WRITE) != 0);
  runtime::Device& device = domain.owner().device();
  const auto held = device.lock_for_registration();
  const transport::MemoryRegion::Extent extent{
      domain.id(), static_cast<uint8_t*>(range.start), range.length,
      (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : range.iova, access};
  if (region_) {
    region_->change(extent);
  } else {
    if (device.engines().node_engine().memory().size() >= kMaxRegions) {
      throw Error(ENOMEM, "the device has its limit of {} memory regions; deregister some",
                  kMaxRegions);
    }
    auto region = std::make_unique<runtime::Registration>(device.engines(), extent);
    close_hook_.emplace(domain.owner(), [this] { region_->revoke(); });
    region_ = std::move(region);
  }
  on_domain_.emplace(domain.dependents());
  context = domain.context;
  pd = &domain;
  addr = range.start;
  length = range.length;
  iova_ = range.iova;
  handle = lkey = rkey = region_->key();
}

void Mr::change(const Change& change) {
  Pd& domain = change.domain != nullptr ? *change.domain : Pd::from(pd);
  if (domain.context != context) throw Error(EINVAL, "the PD belongs to another context");
  bind(domain, change.range.value_or(Range{addr, length, iova_}),
       change.access.value_or(region_->extent().access));
}

void Mr::destroy(Mr& mr) {
  const auto held = Pd::from(mr.pd).owner().device().lock_for_registration();
  delete &mr;
}

}  // namespace mrc::api
