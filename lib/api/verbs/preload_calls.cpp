// What the preload asks of libmrc, besides the verbs.
#include <sys/mman.h>

#include "api/cm/commands.hpp"
#include "api/verbs/identity.hpp"
#include "config/preload.h"
#include "objects/boundary.hpp"

namespace {

// A default device's GID depends on the end of the link that this process has.
int open_gid() {
  int fd = -1;
  mrc::api::or_errno("reading a GID from sysfs", [&] {
    mrc::runtime::Device& device = mrc::runtime::Device::instance();
    const auto held = device.lock_for_query();
    device.claim();
    const std::string text = device.config().transport.address.to_gid_string() + "\n";
    fd = memfd_create("gid", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, text.data(), text.size(), 0) < 0)
      throw mrc::Error(errno, "cannot make a file: {}", mrc::errno_text());
  });
  return fd;
}

}  // namespace

MRC_EXPORT const struct mrc_preload_calls mrc_preload_calls {
  [] { return mrc::cm::open_channel(mrc::verbs::node_guid()); }, mrc::cm::write_command,
      mrc::cm::close_channel, open_gid
};
