#include "runtime/driver.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <string_view>

#include "base/error.hpp"

namespace mrc::runtime {

std::filesystem::path beside_libmrc(const char* file, const void* in_libmrc) {
  Dl_info library{};
  dladdr(in_libmrc != nullptr ? in_libmrc : reinterpret_cast<const void*>(&beside_libmrc),
         &library);
  std::error_code ignored;
  return std::filesystem::weakly_canonical(library.dli_fname, ignored).parent_path() / file;
}

std::unique_ptr<engine::Nic> open_nic(const NicRequest& request, const void* in_libmrc) {
  const std::filesystem::path path = beside_libmrc("libmrc-dpdk.so", in_libmrc);
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) {
    throw Error(ELIBACC, "cannot load the DPDK driver: {}; is DPDK installed?", dlerror());
  }
  const auto* driver = static_cast<const Driver*>(dlsym(module, "mrc_dpdk_driver"));
  if (driver == nullptr || std::string_view(driver->version) != MRC_VERSION) {
    throw Error(ELIBBAD, "{} belongs to another version of libmrc; install both again",
                path.string());
  }
  return driver->open(request);
}

}  // namespace mrc::runtime
