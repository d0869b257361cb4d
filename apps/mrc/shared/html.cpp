#include "mrc/shared/html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/escape.hpp"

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
.alerts { background: #fdf0e6; border-left: 4px solid #e8710a; margin: .5em 0; padding: .6em 1em .6em 2em }
.grid { font-size: 13px; font-variant-numeric: tabular-nums } .grid th { font-weight: 400; padding: .35em .5em; vertical-align: middle }
.grid tr:first-child th, .grid td { text-align: center } .grid td { padding: .35em .5em; min-width: 2em }
.grid td.flagged { outline: 3px solid #e8710a; outline-offset: -3px; font-weight: 600 }
)";

// Returns the CSS that gives a heat map's cell its shade.
std::string shading_of(const Cell& cell) {
  return fmt::format("background:hsl(205 75% {:.0f}%);",
                     93 - 68 * std::clamp(cell.shade, 0.0, 1.0));
}

}  // namespace

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : escape_controls_in_lines(text)) {
    const bool special =
        letter == '<' || letter == '>' || letter == '&' || letter == '"' || letter == '\'';
    safe += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

std::string page(const std::string& title, const std::string& body) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">"
      "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1>\n{2}\n</body></html>\n",
      escaped(title), kStyle, body);
}

std::string heading(const std::string& text) { return fmt::format("<h2>{}</h2>\n", escaped(text)); }

std::string paragraph(const std::string& text) { return fmt::format("<p>{}</p>\n", escaped(text)); }

std::string alerts(const std::vector<std::string>& sentences) {
  std::string text = R"(<ul class="alerts">)";
  for (const std::string& sentence : sentences)
    text += fmt::format("<li>{}</li>\n", escaped(sentence));
  return text + "</ul>";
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
    text +=
        fmt::format(R"(<i{} style="{}" title="{}"></i>)", cell.flagged ? R"( class="flagged")" : "",
                    shading_of(cell), escaped(cell.tip));
  }
  return text + "</div></div>\n";
}

std::string grid(const std::vector<std::string>& columns, const std::vector<GridRow>& rows) {
  std::string text = R"(<table class="grid"><tr><td></td>)";
  for (const std::string& column : columns) text += fmt::format("<th>{}</th>", escaped(column));
  for (const auto& [label, cells] : rows) {
    text += fmt::format("</tr>\n<tr><th>{}</th>", escaped(label));
    for (const std::optional<Cell>& cell : cells) {
      text += !cell ? "<td></td>"
                    : fmt::format(R"(<td{} style="{}{}">{}</td>)",
                                  cell->flagged ? R"( class="flagged")" : "", shading_of(*cell),
                                  cell->shade > 0.6 ? "color:#fff" : "", escaped(cell->tip));
    }
  }
  return text + "</tr></table>\n";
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
