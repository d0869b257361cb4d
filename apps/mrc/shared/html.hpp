// Builds the HTML of `mrc sim`, `mrc map` and `mrc report`: pages, tables, heat maps and drawings
// of a fabric. chart.hpp has the charts. A page is self-contained, with no script and nothing to
// fetch. All text that is passed in is escaped, except the `body` of page(), which is HTML that the
// other functions made.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mrc::cli::html {

// Returns the text in a form that is safe in an element or in a quoted attribute.
std::string escaped(const std::string& text);

std::string page(const std::string& title, const std::string& body);
std::string heading(const std::string& text);
std::string paragraph(const std::string& text);
// Returns a list that stands out from the page.
std::string alerts(const std::vector<std::string>& sentences);
// Each row is a label and its value.
std::string table(const std::vector<std::pair<std::string, std::string>>& rows);

// A small coloured square in a row of a heat map. `tip` is its tooltip.
struct Cell {
  double shade;  // The shade runs from 0 (light) to 1 (dark).
  bool flagged;  // A flagged cell has an orange frame.
  std::string tip;
};
std::string cell_row(const std::string& label, const std::vector<Cell>& cells);

// A heat map as a table, in which each cell shows its `tip`. A row may have gaps.
struct GridRow {
  std::string label;
  std::vector<std::optional<Cell>> cells;
};
std::string grid(const std::vector<std::string>& columns, const std::vector<GridRow>& rows);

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
