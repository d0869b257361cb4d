#include "dpdk/libc/imports.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace mrc::dpdk {
namespace {

// A loaded shared library. Every 64-bit platform of DPDK's uses relocations with addends (RELA).
class LoadedLibrary {
 public:
  explicit LoadedLibrary(const dl_phdr_info& info) : base_(info.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      const uintptr_t start = base_ + segment.p_vaddr;
      if (segment.p_type == PT_DYNAMIC) dynamic_ = pointer_to<const Elf64_Dyn>(start);
      if (segment.p_type != PT_GNU_RELRO) continue;
      read_only_start_ = page_of(start);
      read_only_end_ = page_of(start + segment.p_memsz);
    }
  }

  void replace(std::span<const Replacement> replacements) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    for (const auto list : {relocations(DT_JMPREL, DT_PLTRELSZ), relocations(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation : list) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_name == 0 || symbol.st_shndx != SHN_UNDEF) continue;
        const auto found = std::ranges::find(replacements, std::string_view(names + symbol.st_name),
                                             &Replacement::name);
        if (found != replacements.end()) store(base_ + relocation.r_offset, found->function);
      }
    }
  }

 private:
  template <typename T>
  static T* pointer_to(uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  static uintptr_t page_of(uintptr_t address) {
    return address - address % static_cast<uintptr_t>(getpagesize());
  }

  // Returns the value of a tag in the dynamic section, or 0 if the tag is absent.
  uintptr_t value_of(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // The dynamic linker has already added the base to these addresses on some platforms only.
  template <typename T>
  const T* table(Elf64_Sxword tag) const {
    const uintptr_t address = value_of(tag);
    return pointer_to<const T>(address < base_ ? base_ + address : address);
  }

  std::span<const Elf64_Rela> relocations(Elf64_Sxword table_tag, Elf64_Sxword size_tag) const {
    return {table<Elf64_Rela>(table_tag), value_of(size_tag) / sizeof(Elf64_Rela)};
  }

  // If the page cannot be made writable, the library keeps calling the original function.
  void store(uintptr_t slot, void* function) const {
    const bool read_only = slot >= read_only_start_ && slot < read_only_end_;
    void* page = pointer_to<void>(page_of(slot));
    if (read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
    *pointer_to<void*>(slot) = function;
    if (read_only) mprotect(page, 1, PROT_READ);
  }

  uintptr_t base_;
  const Elf64_Dyn* dynamic_ = nullptr;
  // The dynamic linker made these pages read-only after it had filled in the GOT.
  uintptr_t read_only_start_ = 0;
  uintptr_t read_only_end_ = 0;
};

// Records the library, and returns whether it is new. The record only saves time, so a library that
// does not fit counts as new each time. dl_iterate_phdr's lock guards the record.
bool is_new_library(const dl_phdr_info& info) {
  static std::array<uintptr_t, 512> seen{};
  for (uintptr_t& base : seen) {
    if (base == info.dlpi_addr) return false;
    if (base != 0) continue;
    base = info.dlpi_addr;
    break;
  }
  return true;
}

}  // namespace

void replace_imports(std::span<const Replacement> replacements) noexcept {
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* list) {
    const std::string_view path = info->dlpi_name;
    if (path.substr(path.rfind('/') + 1).starts_with("librte_") && is_new_library(*info))
      LoadedLibrary(*info).replace(*static_cast<std::span<const Replacement>*>(list));
    return 0;
  };
  dl_iterate_phdr(visit, &replacements);
}

}  // namespace mrc::dpdk
