// Makes DPDK's shared libraries, and no other code in the process, call a replacement for a
// function that they import. The dynamic linker can interpose only for the whole process, so this
// code writes the replacement's address into each library's global offset table (GOT).
#pragma once

#include <span>
#include <string_view>

namespace mrc::dpdk {

struct Replacement {
  std::string_view name;
  void* function;
};

// Redirects the imports of every librte_* library that has been loaded since the last call. No
// thread may be running in those libraries. Pass the same replacements each time.
void replace_imports(std::span<const Replacement> replacements) noexcept;

}  // namespace mrc::dpdk
