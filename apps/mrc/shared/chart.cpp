#include "mrc/shared/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "mrc/shared/html.hpp"

namespace mrc::cli::html {
namespace {

// Readers with any kind of colour blindness can tell these colours apart.
constexpr std::array kColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                              "#56b4e9", "#d55e00", "#7a7a7a", "#000000"};

constexpr double kPlotLeft = 56;
constexpr double kPlotRight = 880;
constexpr double kPlotTop = 24;
constexpr double kPlotBottom = 260;

const char* colour_of(const Line& line) {
  return kColours[line.colour.value_or(0) % kColours.size()];
}

// Returns the step between an axis's ticks: 1, 2 or 5 times a power of ten, chosen so that the
// range has at most six steps.
double tick_for(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 6)));
  for (const double factor : {1, 2, 5}) {
    if (range / (factor * power) <= 6) return factor * power;
  }
  return 10 * power;
}

// Places the values of one axis on the page, from the coordinate `start` to `end`.
class Ruler {
 public:
  Ruler(Scale scale, const std::vector<Line>& lines, double Point::*value, double start, double end)
      : scale_(scale), start_(start), end_(end) {
    std::vector<double> positions;
    for (const Line& line : lines) {
      for (const Point& point : line.points) positions.push_back(position_of(point.*value));
    }
    if (positions.empty()) positions.push_back(1);
    const auto [least, most] = std::minmax_element(positions.begin(), positions.end());
    if (scale == Scale::kLinear) {
      high_ = std::max(*most, 1e-6);
      step_ = tick_for(high_);
      // The x axis ends with the data, and the y axis at a tick.
      if (value == &Point::y) high_ = std::ceil(high_ / step_ - 1e-6) * step_;
      return;
    }
    const double room = *least == *most ? 1 : 0;
    low_ = std::floor(*least - room);
    high_ = std::ceil(*most + room);
    step_ = std::ceil((high_ - low_) / 12);
  }

  double operator()(double value) const { return place(position_of(value)); }

  // Returns each tick's coordinate and label.
  std::vector<std::pair<double, std::string>> ticks() const {
    std::vector<std::pair<double, std::string>> ticks;
    for (auto index = static_cast<int>(std::ceil(low_ / step_));
         index * step_ <= high_ + step_ / 1000; ++index) {
      const double at = index * step_;
      ticks.emplace_back(
          place(at), scale_ == Scale::kBytes
                         ? size_text(std::exp2(at))
                         : fmt::format("{:g}", scale_ == Scale::kLinear ? at : std::pow(10, at)));
    }
    return ticks;
  }

 private:
  // A position is the value itself, or its logarithm.
  double position_of(double value) const {
    if (scale_ == Scale::kLinear) return value;
    return scale_ == Scale::kBytes ? std::log2(std::max(value, 1.0))
                                   : std::log10(std::max(value, 1e-3));
  }
  double place(double position) const {
    return std::lerp(start_, end_, std::min((position - low_) / (high_ - low_), 1.0));
  }

  Scale scale_;
  double start_;
  double end_;
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
};

std::string drawing_of(const Line& line, const Ruler& x_of, const Ruler& y_of) {
  if (line.points.empty()) return "";
  std::string points;
  for (const Point& point : line.points)
    points += fmt::format("{:.1f},{:.1f} ", x_of(point.x), y_of(point.y));
  if (line.filled) {
    return fmt::format(
        R"(<polygon fill="{0}" points="{1}{2:.1f},{4} {3:.1f},{4}"><title>{5}</title></polygon>)",
        colour_of(line), points, x_of(line.points.back().x), x_of(line.points.front().x),
        kPlotBottom, escaped(line.name));
  }
  std::string svg = fmt::format(
      R"(<polyline fill="none" stroke="{}" stroke-width="1.6"{} points="{}"><title>{}</title></polyline>)",
      colour_of(line), line.dashed ? R"( stroke-dasharray="4 4")" : "", points, escaped(line.name));
  for (const Point& point : line.dotted ? line.points : std::vector<Point>()) {
    svg += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" stroke="{}" fill="{}"><title>{}: {:.4g} at {:.0f}</title></circle>)",
        x_of(point.x), y_of(point.y), colour_of(line), line.dashed ? "#fff" : colour_of(line),
        escaped(line.name), point.y, point.x);
  }
  return svg;
}

}  // namespace

std::string size_text(double bytes) {
  constexpr std::array kPrefixes{"", "K", "M", "G"};
  size_t prefix = 0;
  for (; bytes >= 1024 && prefix + 1 < kPrefixes.size(); ++prefix) bytes /= 1024;
  return fmt::format("{:.4g}{}", bytes, kPrefixes[prefix]);
}

void Chart::add_line(Line line) {
  if (!line.colour) line.colour = lines_.size();
  lines_.push_back(std::move(line));
}

std::string Chart::render() const {
  const Ruler x_of(x_.scale, lines_, &Point::x, kPlotLeft, kPlotRight);
  const Ruler y_of(y_.scale, lines_, &Point::y, kPlotBottom, kPlotTop);
  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 900 300" role="img"><text x="0" y="12">{}</text><text x="{}" y="296" text-anchor="end">{}</text>)",
      escaped(y_.label), kPlotRight, escaped(x_.label));
  for (size_t i = 0; i < bands_.size(); ++i) {
    const auto& [name, from, to] = bands_[i];
    svg += fmt::format(
        R"(<rect x="{0:.1f}" y="{1}" width="{2:.1f}" height="{3}" fill="#e8710a" opacity=".09"/>)"
        R"(<path d="M{0:.1f} {1}v{3}" stroke="#e8710a"/><text x="{0:.1f}" dx="5" y="{4}">{5}</text>)",
        x_of(from), kPlotTop, std::max(x_of(to) - x_of(from), 0.0), kPlotBottom - kPlotTop,
        kPlotBottom - 8 - 15.0 * static_cast<double>(i % 12), escaped(name));
  }
  for (const auto& [y, label] : y_of.ticks()) {
    svg += fmt::format(
        R"(<path d="M{0} {1:.1f}H{2}" stroke="#dde"/><text x="{0}" dx="-6" y="{1:.1f}" dy="4" text-anchor="end">{3}</text>)",
        kPlotLeft, y, kPlotRight, label);
  }
  for (const auto& [x, label] : x_of.ticks())
    svg += fmt::format(R"(<text x="{:.1f}" y="278" text-anchor="middle">{}</text>)", x, label);

  std::string drawings;
  std::string legend;
  size_t named = 0;
  for (const Line& line : lines_) {
    drawings.insert(line.filled ? 0 : drawings.size(), drawing_of(line, x_of, y_of) + '\n');
    if (line.dashed) continue;
    ++named;
    legend += fmt::format(R"(<span><b style="color:{}">{}</b> {}</span> )", colour_of(line),
                          line.filled ? "■" : "━", escaped(line.name));
  }
  const bool has_legend = named <= kColours.size();
  return svg + drawings + "</svg>" +
         (has_legend ? R"(<div class="legend">)" + legend + "</div>" : "");
}

}  // namespace mrc::cli::html
