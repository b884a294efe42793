#pragma once

#include <map>
#include <set>

#include "core/support/Id.h"
#include "core/tensor/Shape.h"
#include "runtime/BackendRegistry.h"
#include "runtime/memory/PlannerKind.h"

namespace passlens::passes {

struct SampleInputs;

/// Manual takes the first back end that accepts an operator. Heft times the kernels and transfers, and takes the
/// back end on which the operator would finish first.
enum class SchedulerKind : std::uint8_t { Manual, Heft };

/// How instructions get their back ends and bags their places. An override is tried before the priority list.
struct LoweringOptions {
  /// The rest of the priority list, after the preferred back end.
  std::vector<BackendId> fallbacks{runtime::defaultBackend()};
  /// By subgraph and the operator's index in the file; this beats the next two.
  std::map<std::pair<ModuleId, std::int32_t>, BackendId> byIndex;
  /// By the name of the operator's first result.
  std::map<std::string, BackendId> byName;
  /// By the operator's name: "Conv2D".
  std::map<std::string, BackendId> byKind;
  SchedulerKind scheduler = SchedulerKind::Manual;
  runtime::PlannerKind planner = runtime::PlannerKind::Wic;
  runtime::BackendOptions device;

  bool operator==(const LoweringOptions&) const = default;
};

/// A rewrite that is switched off, remembered by what stays the same when the pipeline is edited.
struct RewriteKey {
  std::string pass;
  ModuleId module;
  EntityKind anchorKind = EntityKind::None;
  std::vector<std::int32_t> origins;  ///< The anchor's; its id if it has none.

  auto operator<=>(const RewriteKey&) const = default;
};

/// What a pipeline aims at.
struct PipelineOptions {
  BackendId backend = runtime::defaultBackend();
  ModuleId entry{0};
  /// For the entry module, by position in its input list. An input that is not named keeps its nominal shape.
  std::map<std::size_t, Shape> inputShapes;
  LoweringOptions lowering;
  std::set<RewriteKey> disabledRewrites;
  std::shared_ptr<const SampleInputs> samples;  ///< Null if the user gave none.

  bool operator==(const PipelineOptions&) const = default;
};

}  // namespace passlens::passes
