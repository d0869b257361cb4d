#include "perf/common/program.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/escape.hpp"
#include "common/output.hpp"
#include "common/stop_signal.hpp"

namespace mrc::perf {

int run_program(const char* name, const std::function<void()>& body) noexcept {
  const auto complain = [&](const std::exception& error) {
    // On a terminal, the message replaces the progress line.
    std::fprintf(stderr, "%s%s: %s\n", isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", name,
                 escape_controls_in_lines(error.what()).c_str());
  };
  try {
    reserve_standard_descriptors();
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    catch_stop_signals();
    body();
    flush_output();
    return 0;
  } catch (const Error& error) {
    complain(error);
    return error.code() == EINVAL ? 2 : 1;
  } catch (const std::exception& error) {
    complain(error);
    return 1;
  }
}

}  // namespace mrc::perf
