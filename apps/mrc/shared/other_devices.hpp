// Finds the jobs that run on another device than the one that this command has selected. A job that
// was started with --config uses such a device, and a command without that flag would miss it.
//
// Only devices with a config file count, because MRC_LINK names a default device on purpose.
// MRC_LINK also keeps groups of jobs apart: if it is set here, only the jobs that were started with
// the same value count.
#pragma once

#include <string>
#include <vector>

#include "control/model/json.hpp"

namespace mrc::cli {

// Sends `request` to each process that has the ports of another device than `device`, which is a
// Target::name(). Returns the replies, each with the process's "pid". A process that does not
// answer within a second draws a warning on stderr.
std::vector<control::Json> ask_other_devices(const std::string& device,
                                             const control::Json& request);

// Tells the user on stderr if no process uses the selected device, while some use other devices.
// Commands that change or probe one device call this, because they must not guess which is meant.
// It prints nothing if --config or MRC_CONFIG has named a file.
void mention_other_devices();

// Returns whether --config or MRC_CONFIG names a config file.
bool config_file_is_named();

}  // namespace mrc::cli
