// The statuses of processes, as control::status_of gives them, for people and for Prometheus.
#pragma once

#include <string>
#include <vector>

#include "control/model/json.hpp"

namespace mrc::cli {

// It needs the rates.
std::string status_text(const control::Json& status, bool every_ev);
std::string prometheus_metrics(const std::vector<control::Json>& statuses);

}  // namespace mrc::cli
