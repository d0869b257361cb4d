// Builds the HTML reports of `mrc sim` and `mrc map`: pages, tables, charts and drawings of a
// fabric. A page is self-contained, with no script and nothing to fetch. All text that is passed in
// is escaped, except the `body` of page(), which is HTML that the other functions made.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mrc::cli::html {

std::string page(const std::string& title, const std::string& body);
// Each row is a label and its value.
std::string table(const std::vector<std::pair<std::string, std::string>>& rows);

// A small coloured square in a row of a heat map. `tip` is its tooltip.
struct Cell {
  double shade;  // The shade runs from 0 (light) to 1 (dark).
  bool flagged;  // A flagged cell has an orange frame.
  std::string tip;
};
std::string cell_row(const std::string& label, const std::vector<Cell>& cells);

struct Point {
  double x;
  double y;
};

// A line chart whose two axes start at 0. A band shades and names a range of the x axis.
class Chart {
 public:
  Chart(std::string x_label, std::string y_label)
      : x_label_(std::move(x_label)), y_label_(std::move(y_label)) {}

  void add_line(std::string name, std::vector<Point> points) {
    lines_.emplace_back(std::move(name), std::move(points));
  }
  void add_band(std::string name, double from, double to) {
    bands_.emplace_back(std::move(name), Point{from, to});
  }
  std::string render() const;

 private:
  std::string x_label_;
  std::string y_label_;
  std::vector<std::pair<std::string, std::vector<Point>>> lines_;
  // A band's Point holds the start of its range in `x`, and the end in `y`.
  std::vector<std::pair<std::string, Point>> bands_;
};

// The tooltip and the highlighting of a node (a host or switch) or a link in the Tiers drawing
// below.
struct Mark {
  std::string tip;
  // This is empty for a healthy node or link. For a faulty one it gives the kind of fault, as an
  // index into the list of kinds that the Tiers constructor takes, such as {"dead", "lossy"}.
  std::optional<size_t> trouble;
};

// A drawing of a network: rows of nodes, from the bottom up, and the links between them.
class Tiers {
 public:
  // A place is a row's index, and a number by which the nodes of that row are sorted from the left.
  using Place = std::pair<size_t, uint64_t>;

  // `rows` labels the rows. `troubles` names up to three kinds of fault, and each kind gets its own
  // colour and dash pattern.
  Tiers(std::vector<std::string> rows, std::vector<std::string> troubles)
      : rows_(std::move(rows)), troubles_(std::move(troubles)) {}

  void add_node(Place place, std::string label, Mark mark) {
    nodes_[place] = {std::move(label), std::move(mark)};
  }
  // Both places must have a node by the time that render() is called.
  void add_link(Place from, Place to, Mark mark) { links_.push_back({from, to, std::move(mark)}); }
  std::string render() const;

 private:
  struct Link {
    Place from;
    Place to;
    Mark mark;
  };

  std::vector<std::string> rows_;
  std::vector<std::string> troubles_;
  std::map<Place, std::pair<std::string, Mark>> nodes_;
  std::vector<Link> links_;
};

}  // namespace mrc::cli::html
