#include "perf/common/buffer.hpp"

#include <mrc_ext.h>
#include <sys/mman.h>

#include <fstream>

#include "base/error.hpp"

namespace mrc::perf {
namespace {

constexpr size_t kHugepage = 2 << 20;

}  // namespace

void Buffer::check_room(uint64_t bytes) {
  std::ifstream meminfo("/proc/meminfo");
  std::string word;
  while (meminfo >> word && word != "MemAvailable:") continue;
  if (uint64_t kibibytes = 0; meminfo >> kibibytes && bytes >> 10 > kibibytes) {
    throw Error(ENOMEM, "the buffers need {} MiB, and {} MiB are free; lower -s or -q", bytes >> 20,
                kibibytes >> 10);
  }
}

void Buffer::Unmap::operator()(uint8_t* memory) const { munmap(memory, size); }

Buffer::Buffer(ibv_pd* pd, size_t size, bool hugepages, bool relaxed_order)
    : memory_(nullptr, {0}), region_(nullptr, ibv_dereg_mr) {
  const size_t mapped = (size / kHugepage + 1) * kHugepage;
  void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (hugepages ? MAP_HUGETLB : 0), -1, 0);
  if (memory == MAP_FAILED && hugepages) {
    throw Error(ENOMEM,
                "--use_hugepages needs {} more free 2 MiB pages; raise vm.nr_hugepages with sysctl",
                mapped / kHugepage);
  }
  if (memory == MAP_FAILED)
    throw Error(ENOMEM, "cannot map {} MiB: {}", mapped >> 20, errno_text());
  memory_ = {static_cast<uint8_t*>(memory), {mapped}};
  // Ask for transparent hugepages: the software NIC copies with a CPU core, which pays for TLB
  // misses.
  if (!hugepages) madvise(memory, mapped, MADV_HUGEPAGE);
  const unsigned order = relaxed_order ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0;
  region_.reset(
      ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | order));
  if (!region_) throw Error(EIO, "cannot register memory: {}", mrc_ext_last_error());
}

}  // namespace mrc::perf
