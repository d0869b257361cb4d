#include "mrc/shared/terminal.hpp"

#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/environment.hpp"
#include "common/output.hpp"

namespace mrc::cli {

std::string aligned(const std::vector<std::vector<std::string>>& rows, size_t left) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += i < left ? fmt::format("{:<{}}  ", row[i], widths[i])
                       : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string first_few(const std::vector<std::string>& items) {
  constexpr size_t kMost = 8;
  if (items.size() <= kMost) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.begin(), items.begin() + kMost, ", "),
                     items.size() - kMost);
}

LiveView::LiveView()
    : is_terminal_(isatty(STDOUT_FILENO) != 0 && environment("TERM").value_or("dumb") != "dumb") {
  // These codes switch to the terminal's alternate screen, and turn off line wrapping.
  if (is_terminal_) std::fputs("\033[?1049h\033[?7l", stdout);
}

LiveView::~LiveView() {
  if (is_terminal_) std::fputs("\033[?7h\033[?1049l", stdout);
  std::fflush(stdout);
}

void LiveView::show(std::string_view page) const {
  if (!is_terminal_) {
    fmt::print("{}\n", page);
  } else {
    winsize size{};
    const int height =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
    std::string screen = "\033[H";
    for (int row = 1; row < height && !page.empty(); ++row) {
      const size_t end = std::min(page.find('\n'), page.size() - 1);
      screen.append("\033[K").append(page.substr(0, end + 1));
      page.remove_prefix(end + 1);
    }
    fmt::print("{}\033[J{}", screen, page.empty() ? "" : "(more in a taller window)");
  }
  flush_output();
}

}  // namespace mrc::cli
