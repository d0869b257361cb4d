// Formats the status of running processes, as text tables or as Prometheus metrics. A status is the
// JSON document with which a process describes its planes, QPs, EVs and counters;
// control::status_of makes it.
#pragma once

#include <string>
#include <vector>

#include "control/model/json.hpp"

namespace mrc::cli {

// `status` must already hold the rates that `mrc stat` works out from two samples. Unless
// `every_ev` is set, only the few EVs with the most trouble are listed.
std::string status_text(const control::Json& status, bool every_ev);
std::string prometheus_metrics(const std::vector<control::Json>& statuses);

// Returns the sums of the counters of the processes that share an address, for each address that
// several have.
control::Json host_totals(const std::vector<control::Json>& statuses);
std::string total_text(const control::Json& total);

}  // namespace mrc::cli
