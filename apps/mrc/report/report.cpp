#include "mrc/report/report.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "common/output.hpp"
#include "mrc/report/page.hpp"

namespace mrc::cli {

int make_report(const ReportOptions& options) {
  constexpr size_t kMostFiles = 64;
  if (options.files.size() > kMostFiles)
    throw Error(EINVAL, "a page holds at most {} files; make several pages", kMostFiles);
  // With `-o *.json`, the shell would make the first result the page.
  bool is_result = std::filesystem::path(options.output).extension() == ".json";
  std::vector<report::Results> runs;
  for (const std::string& file : options.files) {
    std::error_code absent;
    is_result |= std::filesystem::equivalent(file, options.output, absent);
    runs.push_back(report::read_results(file));
  }
  if (is_result) {
    throw Error(EINVAL, "-o {} would replace a file of results; name the page FILE.html",
                options.output);
  }
  replace_output_file(options.output, report::page_of(options.title, runs));
  return 0;
}

}  // namespace mrc::cli
