// The charts of the window, as plain values that any thread can make.
#pragma once

#include <QRectF>

#include "engine/session/Session.h"

namespace passlens::views {

/// Boxes along one axis that runs from 0 to `length`, in a lane for each back end.
struct Chart {
  struct Box {
    Location where;
    QRectF area;  ///< In the chart's units, with y running up from the foot of the lane.
    std::uint32_t colour = 0;
    std::string label;
    std::string tip;
    std::vector<EntityRef> related;  ///< Selecting one of these marks the box too.
  };
  struct Peak {
    QPointF point;
    std::string label;
  };
  struct Lane {
    std::string note;
    double height = 1;
    std::vector<Box> boxes;
    std::optional<Peak> peak;
  };

  std::map<BackendId, Lane> lanes;
  double length = 0;
  std::string unit;
  std::string whenEmpty;
};

/// Each arena's bags: offset against lifetime.
Chart memoryChart(const Model& model, ModuleId module);
/// When each instruction of a run was executed.
Chart profileChart(const engine::RunResult& run);

}  // namespace passlens::views
