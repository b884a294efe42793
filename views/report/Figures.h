// The report's pictures, as inline SVG that takes its colours from the page.
#pragma once

#include "views/compare/HistogramView.h"
#include "views/graph/SceneQueries.h"
#include "views/panels/Chart.h"
#include "views/report/Html.h"
#include "views/text/CompareReport.h"

namespace passlens::views::html {

/// Unless `heat` is empty, it colours the cards. A link to a card's anchorOf() rings it.
void drawGraph(Writer& out, const Scene& scene, const Heat& heat);
void drawLane(Writer& out, const Chart& chart, const Chart::Lane& lane);
void drawHistogram(Writer& out, const HistogramPlot& plot);
/// Own and total SQNR along the model. Nothing if all is exact.
void drawErrorProfile(Writer& out, const compare::Comparison& result);

}  // namespace passlens::views::html
