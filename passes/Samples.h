// Sample inputs, for passes that must see a model run: to measure ranges, errors or times.
#pragma once

#include <any>
#include <functional>
#include <map>

#include "core/ir/Model.h"
#include "core/ops/OpCall.h"

namespace passlens::passes {

class SampleMemo;

/// The user's inputs. They are loaded one set at a time, since there may be many.
struct SampleInputs {
  std::size_t count = 0;
  /// In the order and the types of the entry module's inputs, as the model was opened.
  std::function<std::vector<Tensor>(std::size_t index)> load;
  std::vector<ModuleId> entries = {};     ///< The module that each sample is for. Empty: all are for the entry.
  bool carryState = false;                ///< Each sample finds the state that the one before has left.
  std::shared_ptr<SampleMemo> memo = {};  ///< If set, it keeps what passes measure, for the next run of a pipeline.
};

/// Runs a stage on the samples. The engine supplies it. If the user gave none, there is one random sample.
class SampleRunner {
public:
  /// The value is valid only during the call.
  using Observer = std::function<void(std::size_t sample, const Location& watched, const TensorRef& value)>;

  virtual ~SampleRunner() = default;

  /// False for the random sample. A pass whose result would be wrong on such values should decline.
  virtual bool areGiven() const = 0;
  virtual std::size_t count() const = 0;

  /// Runs each sample in turn on the default back end, and shows these objects or bags as they are computed.
  virtual void observe(const Model& stage, std::span<const Location> watch, const Observer& observer) const = 0;

  /// The seconds that each instruction takes on the first sample, for those that run on this back end.
  virtual std::map<Location, double> timeInstrs(const Model& stage, BackendId backend) const = 0;

  /// Where a pass leaves measurements for later passes of the same run. It is empty at first.
  virtual std::any& measurements() const = 0;
};

}  // namespace passlens::passes
