#include "views/report/StyleSheet.h"

#include "views/Theme.h"

namespace passlens::views::html {
namespace {

constexpr const char* kRules = R"css(
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1120px; padding: 24px 24px 64px; background: var(--surface); color: var(--text);
  font: 14px/1.5 Inter, system-ui, sans-serif; }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere; }
h2 { margin: 40px 0 12px; padding-bottom: 4px; border-bottom: 1px solid var(--border); font-size: 19px; }
h3 { margin: 22px 0 6px; font-size: 14px; overflow-wrap: anywhere; }
h2, h3, h3 + .faint, summary { break-after: avoid; }
p, li { margin: 6px 0; overflow-wrap: anywhere; }
a { color: var(--accent); text-decoration: none; }
nav { margin-top: 10px; }
nav a { margin-right: 18px; font-weight: 500; }
.faint { color: var(--faint); }
p.error, tr.error td:first-child { color: var(--error); }
li.warning, tr.warning td:first-child { color: var(--warning); }
.figures { display: flex; flex-wrap: wrap; gap: 10px; margin: 14px 0; }
.figures div { flex: 1 1 110px; padding: 10px 14px; border: 1px solid var(--border); border-radius: 8px;
  color: var(--faint); }
.figures b { display: block; color: var(--text); font-size: 20px; white-space: nowrap; }
.wide { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 10px; border-bottom: 1px solid var(--border); text-align: left; vertical-align: top;
  white-space: nowrap; }
th { color: var(--faint); font-weight: 600; }
tr, .figures { break-inside: avoid; }
.n { text-align: right; }
.long { width: 100%; min-width: 9em; white-space: normal; overflow-wrap: anywhere; }
details { margin: 6px 0; }
summary { cursor: pointer; font-weight: 500; }
.code { margin: 6px 0; font: 12px/1.5 "DejaVu Sans Mono", ui-monospace, monospace; overflow-wrap: anywhere; }
.code div { padding: 0 6px 0 2.5em; text-indent: -2em; }
.code .added { background: var(--added-wash); }
.code .removed { background: var(--removed-wash); }
.suspect { display: flex; gap: 20px; align-items: center; margin: 10px 0; padding: 6px 14px;
  border: 1px solid var(--border); border-radius: 8px; break-inside: avoid; }
.suspect > div { flex: 1; min-width: 0; }
.suspect h3 { margin-top: 6px; }
.suspect ul { margin: 0; padding-left: 18px; }
.key { display: inline-block; width: 10px; height: 10px; margin: 0 4px 0 8px; border-radius: 2px; }
.scale { display: inline-block; width: 120px; height: 10px; margin: 0 6px; border-radius: 2px; }
.key, .scale, .code div { print-color-adjust: exact; }
svg { display: block; }
svg text { fill: var(--faint); font-size: 11px; }
svg .end { text-anchor: end; }
.histogram { flex: none; width: 260px; max-width: 40%; }
.histogram path { fill-opacity: .28; stroke-width: 1; }
.histogram .a { fill: var(--a); stroke: var(--a); }
.histogram .b { fill: var(--b); stroke: var(--b); }
.chart { background: var(--canvas); border: 1px solid var(--border); }
.outlined rect { stroke: var(--canvas); stroke-width: .5; }
.profile .rule { stroke: var(--border); }
.profile circle { fill: var(--b); }
.profile polyline { fill: none; stroke: var(--a); stroke-width: 1.5; }
.graph { max-height: min(85vh, 1000px); overflow: auto; background: var(--canvas); border: 1px solid var(--border);
  border-radius: 8px; }
.graph svg { margin: auto; }
.card { fill: none; rx: 10px; scroll-margin: 30vh; }
.card:target { stroke: var(--accent); stroke-width: 3; }
@media print {
  body { max-width: none; padding: 0; font-size: 11px; }
  nav { display: none; }
  table { font-size: 9px; }
  th, td { padding: 2px 4px; }
  .code { font-size: 9px; }
  .wide, .graph { max-height: none; overflow: visible; }
  .graph { border: 0; background: none; }
  .graph svg { max-width: 100%; zoom: .6; }
  ::details-content { content-visibility: visible; }
}
)css";

std::string coloursOf(const Theme& theme) {
  const std::initializer_list<std::pair<const char*, QColor>> colours{
      {"surface", theme.surface},
      {"canvas", theme.canvas},
      {"border", theme.border},
      {"text", theme.text},
      {"faint", theme.faintText},
      {"accent", theme.accent},
      {"error", theme.error},
      {"warning", theme.dark ? theme.changed : theme.changed.darker(140)},
      {"a", theme.added},
      {"b", theme.changed},
      {"added-wash", theme.tint(theme.added)},
      {"removed-wash", theme.tint(theme.removed)}};
  std::string rule = std::string(":root { color-scheme: ") + (theme.dark ? "dark" : "light") + ";";
  for (const auto& [name, colour] : colours)
    rule += std::string(" --") + name + ": " + colour.name().toStdString() + ";";
  return rule + " }";
}

}  // namespace

std::string styleSheet() {
  return coloursOf(lightTheme()) + "\n@media screen and (prefers-color-scheme: dark) { " + coloursOf(darkTheme()) +
         " }" + kRules;
}

}  // namespace passlens::views::html
