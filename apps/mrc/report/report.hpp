// `mrc report` turns the JSON files of mrc_write_bw, mrc_write_lat, mrc_mesh_bw and perftest into
// one self-contained HTML page.
#pragma once

#include <string>
#include <vector>

#include "mrc/shared/action.hpp"

namespace mrc::cli {

struct ReportOptions {
  std::vector<std::string> files;
  std::string output = "report.html";
  std::string title = "MRC report";
};

// Returns the exit status. Nothing is written unless every file can be read.
int make_report(const ReportOptions& options);
void add_report(CLI::App& app, Action& chosen);

}  // namespace mrc::cli
