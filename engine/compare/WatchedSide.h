// Runs one side of a comparison on input after input, and shows every tensor of its graph.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "engine/compare/TensorGraph.h"
#include "engine/measures/RealValues.h"
#include "engine/session/Session.h"
#include "engine/verdict/Sides.h"

namespace passlens::engine::compare {

/// What pairing needs to know of a tensor. It is taken from a first run.
struct TensorSummary {
  std::optional<Shape> shape;  ///< Nothing if it was not computed or holds no numbers.
  Sketch sketch;
  Range range;
};

class WatchedSide {
public:
  /// The value is valid only during the call. `memory` is where later instructions will read it, or empty if that
  /// cannot be written.
  using Observer = std::function<void(int tensor, const Tensor& value, std::span<std::byte> memory)>;

  /// For a single call it keeps no packed weights between runs. Throws InvalidInput for a model with errors.
  WatchedSide(const Side& side, std::size_t callCount, bool keepsFusedGroups = false);
  /// A second session for the same stage, with nothing on a GPU, so that any of its tensors can be overwritten.
  WatchedSide copyOnHost() const;

  const Side& side() const { return side_; }
  const TensorGraph& graph() const { return *graph_; }

  /// Throws as runStage() does.
  OutputValues run(std::span<const Tensor> inputs, bool resetsState, const Observer& observer,
                   const std::stop_token& stop);
  std::vector<TensorSummary> summarise(std::span<const Tensor> inputs, const std::stop_token& stop);

  // These tell of the last run.
  /// Also gives weights that the file stores as float16 or sparse.
  std::optional<Tensor> constant(ObjectId object) const;
  bool runsInFloat16(InstrId instr) const;
  bool splitsFusedGroups() const { return session_.splitsFusedGroups(); }

private:
  WatchedSide(Side side, std::shared_ptr<const TensorGraph> graph, SessionSettings settings);

  Side side_;
  std::shared_ptr<const TensorGraph> graph_;
  bool runsOnce_;
  Session session_;
};

/// A run on a thread of its own, whose tensors are taken as they come. It pauses while it is far ahead, so that memory
/// holds only the tensors that two sides compute in different orders.
class RunStream {
public:
  /// `wanted` has a flag for each tensor of the graph, and must outlive the stream.
  RunStream(WatchedSide& watched, std::vector<Tensor> inputs, bool resetsState, const std::vector<bool>& wanted,
            const std::stop_token& stop);

  /// Each tensor can be taken once. Nothing if the run ended without it. Throws what the run threw.
  std::optional<Tensor> take(int tensor);
  /// Waits for the outputs.
  OutputValues finish();

private:
  void offer(int tensor, const Tensor& value, const std::stop_token& stop);
  /// Lets the run go on, however much it holds, until the tensor is there or the run has ended.
  void await(std::unique_lock<std::mutex>& lock, int tensor);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<int, Tensor> held_;
  std::size_t heldBytes_ = 0;
  std::optional<int> awaited_;
  bool ended_ = false;
  std::exception_ptr error_;
  OutputValues outputs_;
  std::jthread thread_;
  std::stop_callback<std::function<void()>> forwardStop_;
};

}  // namespace passlens::engine::compare
