// Text output for a terminal: tables with aligned columns, and a view that refreshes in place.
// Columns are measured in bytes, so cells should hold only ASCII.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/non_movable.hpp"

namespace mrc::cli {

// Returns the rows as a table. The first row is the heading, which must exist and have at least as
// many cells as any other row. The first `left` columns are aligned left, and the others right.
std::string aligned(const std::vector<std::vector<std::string>>& rows, size_t left);

// Joins the items with commas. Of a long list, it gives the first few and counts the rest.
std::string first_few(const std::vector<std::string>& items);

// Shows one page of text after another on stdout. On a terminal each page replaces the last and is
// cut to fit the window, and the destructor restores the screen. Otherwise the pages follow each
// other.
class LiveView : NonMovable {
 public:
  LiveView();
  ~LiveView();

  void show(std::string_view page) const;

 private:
  bool is_terminal_;
};

}  // namespace mrc::cli
