#include "mrc/shared/html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace mrc::cli::html {
namespace {

constexpr const char* kStyle = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 900px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; margin-bottom: 0 } h2 { font-size: 1.1em; margin: 1.8em 0 .3em } p { color: #566 }
th { text-align: left; vertical-align: top; padding-right: 1.5em; font-weight: 600 }
svg { width: 100% } svg text { font-size: 12px; fill: #566 } .legend { font-size: 13px } .legend span { margin-right: 1em; white-space: nowrap }
.row { display: flex; margin: 3px 0; font-size: 13px } .row b { flex: 0 0 11em; font-weight: 400 }
.row div { display: flex; flex-wrap: wrap; gap: 2px }
.row i { width: 15px; height: 15px; box-sizing: border-box } .row i.flagged { border: 3px solid #e8710a }
)";

// Readers with any kind of colour blindness can tell these colours apart.
constexpr std::array kColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                              "#56b4e9", "#d55e00", "#7a7a7a", "#000000"};

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : text) {
    const bool special =
        letter == '<' || letter == '>' || letter == '&' || letter == '"' || letter == '\'';
    safe += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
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

}  // namespace

std::string page(const std::string& title, const std::string& body) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">"
      "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1>\n{2}\n</body></html>\n",
      escaped(title), kStyle, body);
}

std::string table(const std::vector<std::pair<std::string, std::string>>& rows) {
  std::string text = "<table>";
  for (const auto& [label, value] : rows)
    text += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", escaped(label), escaped(value));
  return text + "</table>";
}

std::string cell_row(const std::string& label, const std::vector<Cell>& cells) {
  std::string text = fmt::format(R"(<div class="row"><b>{}</b><div>)", escaped(label));
  for (const Cell& cell : cells) {
    text += fmt::format(R"(<i{} style="background:hsl(205 75% {:.0f}%);" title="{}"></i>)",
                        cell.flagged ? R"( class="flagged")" : "",
                        93 - 68 * std::clamp(cell.shade, 0.0, 1.0), escaped(cell.tip));
  }
  return text + "</div></div>\n";
}

std::string Chart::render() const {
  constexpr double kLeft = 56;
  constexpr double kRight = 880;
  constexpr double kTop = 24;
  constexpr double kBottom = 260;
  Point most{1e-6, 1e-6};
  for (const auto& [name, points] : lines_) {
    for (const Point& point : points) most = {std::max(most.x, point.x), std::max(most.y, point.y)};
  }
  const Point tick{tick_for(most.x), tick_for(most.y)};
  most.y = std::ceil(most.y / tick.y) * tick.y;
  const auto x_of = [&](double x) { return kLeft + (kRight - kLeft) * std::min(x / most.x, 1.0); };
  const auto y_of = [&](double y) { return kBottom - (kBottom - kTop) * y / most.y; };

  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 900 300" role="img"><text x="0" y="12">{}</text><text x="{}" y="296" text-anchor="end">{}</text>)",
      escaped(y_label_), kRight, escaped(x_label_));
  for (size_t i = 0; i < bands_.size(); ++i) {
    const auto& [name, span] = bands_[i];
    svg += fmt::format(
        R"(<rect x="{0:.1f}" y="{1}" width="{2:.1f}" height="{3}" fill="#e8710a" opacity=".09"/>)"
        R"(<path d="M{0:.1f} {1}v{3}" stroke="#e8710a"/><text x="{0:.1f}" dx="5" y="{4}">{5}</text>)",
        x_of(span.x), kTop, std::max(x_of(span.y) - x_of(span.x), 0.0), kBottom - kTop,
        kBottom - 8 - 15.0 * static_cast<double>(i % 12), escaped(name));
  }
  for (int i = 0; i * tick.y <= most.y * 1.001; ++i) {
    svg += fmt::format(
        R"(<path d="M{0} {1:.1f}H{2}" stroke="#dde"/><text x="{0}" dx="-6" y="{1:.1f}" dy="4" text-anchor="end">{3:g}</text>)",
        kLeft, y_of(i * tick.y), kRight, i * tick.y);
  }
  for (int i = 0; i * tick.x <= most.x; ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="278" text-anchor="middle">{:g}</text>)",
                       x_of(i * tick.x), i * tick.x);
  }
  std::string legend;
  for (size_t i = 0; i < lines_.size(); ++i) {
    const char* colour = kColours[i % kColours.size()];
    svg += fmt::format(R"(<polyline fill="none" stroke="{}" stroke-width="1.6" points=")", colour);
    for (const Point& point : lines_[i].second)
      svg += fmt::format("{:.1f},{:.1f} ", x_of(point.x), y_of(point.y));
    svg += fmt::format("\"><title>{}</title></polyline>\n", escaped(lines_[i].first));
    legend += fmt::format(R"(<span><b style="color:{}">━</b> {}</span> )", colour,
                          escaped(lines_[i].first));
  }
  const bool has_legend = lines_.size() > 1 && lines_.size() <= kColours.size();
  return svg + "</svg>" + (has_legend ? R"(<div class="legend">)" + legend + "</div>" : "");
}

std::string Tiers::render() const {
  constexpr double kLeft = 44;
  constexpr double kWidth = 850;
  constexpr double kRowHeight = 90;
  constexpr std::array kTroubleColours{"#c4320a", "#7a3fc4", "#b07800"};
  constexpr std::array kTroubleDashes{"none", "9 4", "2 3"};
  const auto y_of = [&](size_t row) {
    return 14 + kRowHeight * static_cast<double>(rows_.size() - 1 - row);
  };
  const auto stroke_of = [&](const std::optional<size_t>& trouble) {
    return trouble ? fmt::format(R"(stroke="{}" stroke-width="3" stroke-dasharray="{}")",
                                 kTroubleColours.at(*trouble), kTroubleDashes.at(*trouble))
                   : R"(stroke="#b9c7d6")";
  };
  std::vector<double> counts(rows_.size());
  std::map<Place, double> middles;
  for (const auto& [place, node] : nodes_) middles[place] = counts.at(place.first)++ + 0.5;
  const auto x_of = [&](Place place) {
    return kLeft + kWidth * middles.at(place) / counts[place.first];
  };

  std::array<std::string, 2> lines;  // Faulty links go into lines[1], which is drawn on top.
  for (const auto& [from, to, mark] : links_) {
    lines[mark.trouble ? 1 : 0] +=
        fmt::format(R"(<path d="M{:.1f} {}L{:.1f} {}" {}><title>{}</title></path>)"
                    "\n",
                    x_of(from), y_of(from.first) - 10, x_of(to), y_of(to.first) + 10,
                    stroke_of(mark.trouble), escaped(mark.tip));
  }
  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 900 {}" role="img">{}{})", y_of(0) + 44, lines[0], lines[1]);
  for (const auto& [place, node] : nodes_) {
    const auto& [label, mark] = node;
    const double width = std::min(0.85 * kWidth / counts[place.first], 56.0);
    svg += fmt::format(
        R"(<g><title>{}</title><rect x="{:.1f}" y="{}" width="{:.1f}" height="20" rx="3" fill="{}" {}/>)"
        R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text></g>)"
        "\n",
        escaped(mark.tip), x_of(place) - width / 2, y_of(place.first) - 10, width,
        mark.trouble ? "#fde9df" : "#eef3f8", stroke_of(mark.trouble), x_of(place),
        y_of(place.first) + 4,
        width >= 7.0 * static_cast<double>(label.size()) ? escaped(label) : "");
  }
  for (size_t row = 0; row < rows_.size(); ++row)
    svg += fmt::format(R"(<text x="0" y="{}">{}</text>)", y_of(row) + 4, escaped(rows_[row]));
  for (size_t kind = 0; kind < troubles_.size(); ++kind) {
    svg +=
        fmt::format(R"(<path d="M{0} {1}h34" {2}/><text x="{0}" y="{1}" dx="40" dy="4">{3}</text>)",
                    kLeft + 120 * static_cast<double>(kind), y_of(0) + 32, stroke_of(kind),
                    escaped(troubles_[kind]));
  }
  return svg + "</svg>";
}

}  // namespace mrc::cli::html
