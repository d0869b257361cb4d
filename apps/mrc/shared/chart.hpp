// A chart for the HTML reports, drawn as inline SVG. All text that is passed in is escaped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mrc::cli::html {

struct Point {
  double x;
  double y;
};

enum class Scale : uint8_t {
  // The axis starts at 0.
  kLinear,
  kLogarithmic,
  // The axis is logarithmic, with ticks such as "4K" and "1M".
  kBytes,
};

struct Axis {
  std::string label;
  Scale scale = Scale::kLinear;
};

struct Line {
  std::string name;
  std::vector<Point> points;
  // Lines with the same number have the same colour. By default each line takes the next.
  std::optional<size_t> colour{};
  // A dashed line accompanies the solid line of its colour, and is left out of the legend.
  bool dashed = false;
  // Each point is marked with a dot, and has a tooltip.
  bool dotted = false;
  // The area under the line is filled, and lies behind the areas that were added before it.
  bool filled = false;
};

class Chart {
 public:
  Chart(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  void add_line(Line line);
  // A band shades and names a range of the x axis.
  void add_band(std::string name, double from, double to) {
    bands_.push_back({std::move(name), from, to});
  }
  bool empty() const { return lines_.empty(); }
  // The legend is left out if there are more lines than colours.
  std::string render() const;

 private:
  struct Band {
    std::string name;
    double from;
    double to;
  };

  Axis x_;
  Axis y_;
  std::vector<Line> lines_;
  std::vector<Band> bands_;
};

// Returns a size such as "512", "4K" or "1.5M", where K is 1024.
std::string size_text(double bytes);

}  // namespace mrc::cli::html
