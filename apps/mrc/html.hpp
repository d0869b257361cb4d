// Self-contained pages: no script, and nothing to fetch. All text that is passed in is escaped,
// except a page's body.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace mrc::cli::html {

std::string page(const std::string& title, const std::string& body);
std::string table(const std::vector<std::pair<std::string, std::string>>& rows);

struct Cell {
  double shade;  // from 0 to 1
  bool flagged;
  std::string tip;
};
std::string cell_row(const std::string& label, const std::vector<Cell>& cells);

struct Point {
  double x;
  double y;
};

// Lines over two axes that start at 0.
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
  std::vector<std::pair<std::string, Point>> bands_;
};

}  // namespace mrc::cli::html
