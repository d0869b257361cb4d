// Formats the status of running processes, as text tables or as Prometheus metrics. A status is the
// JSON document that control::status_of makes.
#pragma once

#include <string>
#include <vector>

#include "control/model/json.hpp"

namespace mrc::cli {

// `status` must already hold the rates that `mrc stat` works out from two samples.
std::string status_text(const control::Json& status, bool every_ev);
std::string prometheus_metrics(const std::vector<control::Json>& statuses);

}  // namespace mrc::cli
