#include "engine/driver.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <string_view>

#include "base/error.hpp"

namespace mrc::engine {

std::unique_ptr<Nic> open_nic(const NicRequest& request, const void* in_libmrc) {
  Dl_info self{};
  dladdr(in_libmrc, &self);
  std::error_code ignored;
  const std::filesystem::path path =
      std::filesystem::weakly_canonical(self.dli_fname, ignored).parent_path() / "libmrc-dpdk.so";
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

}  // namespace mrc::engine
