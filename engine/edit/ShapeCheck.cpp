#include "engine/edit/ShapeCheck.h"

#include <algorithm>

#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/edit/Edits.h"
#include "engine/inputs/RandomInputs.h"
#include "engine/session/Session.h"
#include "runtime/agreement/Tolerance.h"

namespace passlens::engine {
namespace {

/// Of a tensor that holds `items` one after another: `count` of them from `first` on, going round at the end. The
/// result is flat.
Tensor itemsOf(const Tensor& tensor, std::int64_t items, std::int64_t first, std::int64_t count) {
  const std::int64_t size = tensor.count() / items;
  Tensor part{{tensor.type, {size * count}, tensor.quantization}};
  if (tensor.type == ElementType::String) {
    const std::vector<std::string_view> all = unpackStrings(tensor.data.as<std::byte>());
    std::vector<std::string_view> strings;
    strings.reserve(size * count);
    for (std::int64_t i = 0; i < size * count; ++i) strings.push_back(all[(first * size + i) % all.size()]);
    part.data = packStrings(strings);
    return part;
  }
  if (bytesOf(tensor.type) == 0) unsupported("values of type {} cannot be parted into rows", nameOf(tensor.type));
  const std::size_t itemBytes = size * bytesOf(tensor.type);
  std::string bytes;
  for (std::int64_t i = 0; i < count; ++i)
    bytes += tensor.data.text().substr((first + i) % items * itemBytes, itemBytes);
  part.data = Bytes::copyOf(bytes);
  return part;
}

/// Holds a run at the new batch size against runs at the old one.
class RowCheck {
public:
  RowCheck(const Model& before, const Model& after, ModuleId entry, const std::stop_token& stop)
      : reference_(before), after_(after), entry_(entry), stop_(stop) {
    std::vector<std::string> resized;
    bool hasNewSizes = false;
    for (const InputId input : after[entry].inputs()) {
      const Shape old = before[entry][input].nominalShape();
      Shape& shape = oldBatchShapes_.emplace_back(after[entry][input].shape);
      // A lone axis is a length, unless it was 1.
      if (!old.empty() && old.size() == shape.size() && old[0] != shape[0] && (old.size() > 1 || old[0] == 1)) {
        newBatch_ = shape[0];
        oldBatch_ = shape[0] = old[0];
      }
      hasNewSizes |= shape != old;
      resized.push_back(label(input) + "=" + shapeText(shape));
    }
    if (!hasNewSizes || !isNeeded()) return;
    const EditRequest toOldBatch{"set-shapes", {{"shapes", join(resized, ";")}}};
    const Timeline resizing =
        runPipeline(before, toOldBatch.step(), {.entry = entry}, Verification::FirstAndLast, stop);
    reference_ = resizing.stages.back().model;
    // Those first axes depend on the other extents, so they are no batch.
    if (resizing.error) newBatch_ = oldBatch_;
  }

  bool isNeeded() const { return oldBatch_ != newBatch_; }
  std::int64_t oldBatch() const { return oldBatch_; }

  /// Throws InvalidInput at the first row that differs.
  void run(std::span<const Tensor> inputs, const OutputValues& outputs) const {
    Session session(reference_, {.entry = entry_});
    for (std::int64_t first = 0; first < newBatch_; first += oldBatch_) {
      const std::vector<Tensor> some = inputsFrom(inputs, first);
      const OutputValues expected = session.run(entry_, some, true, stop_);
      for (std::size_t position = 0; position < outputs.size(); ++position) {
        const std::optional<std::string> mismatch =
            differenceOf(outputs[position].value(), expected[position].value(), first);
        if (!mismatch) continue;
        invalid("{}row {} of output {} is not what a batch of {} gives: {}", culpritText(inputs, some, first), first,
                position, oldBatch_, *mismatch);
      }
    }
  }

private:
  std::vector<Tensor> inputsFrom(std::span<const Tensor> inputs, std::int64_t first) const {
    std::vector<Tensor> some(inputs.begin(), inputs.end());
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (some[i].shape == oldBatchShapes_[i]) continue;
      require(some[i].shape[0] == newBatch_ && oldBatchShapes_[i][0] == oldBatch_,
              "the inputs differ in their batch size");
      some[i] = itemsOf(some[i], newBatch_, first, oldBatch_);
      some[i].shape = oldBatchShapes_[i];
    }
    return some;
  }

  std::optional<std::string> differenceOf(const Tensor& found, const Tensor& expected, std::int64_t first) const {
    // What does not depend on the batch is the same for all rows.
    if (found.count() == expected.count()) return runtime::findValueMismatch(found, expected);
    if (found.count() * oldBatch_ != expected.count() * newBatch_ || found.count() % newBatch_ != 0)
      return fmt::format("it is {} in place of {}", shapeText(found.shape), shapeText(expected.shape));
    const std::int64_t count = std::min(oldBatch_, newBatch_ - first);
    return runtime::findValueMismatch(itemsOf(found, newBatch_, first, count), itemsOf(expected, oldBatch_, 0, count));
  }

  /// Names the operator after which the rows never agree again on the way to an output.
  std::string culpritText(std::span<const Tensor> inputs, std::span<const Tensor> some, std::int64_t first) const {
    const Module& module = after_[entry_];
    RunOptions options{.entry = entry_};
    for (const ObjectId object : module.all<Object>()) {
      if (reference_[entry_].find(object) && producer(reference_[entry_], object) && producer(module, object))
        options.watch.push_back({entry_, object});
    }
    const std::map<Location, Tensor> found = runStage(after_, inputs, options, stop_).watched;
    const std::map<Location, Tensor> expected = runStage(reference_, some, options, stop_).watched;
    const auto differs = [&](ObjectId object) {
      const Location where{entry_, object};
      return found.contains(where) && expected.contains(where) &&
             differenceOf(found.at(where), expected.at(where), first);
    };
    std::vector<ObjectId> suspects;
    for (const OutputId output : module.outputs()) suspects.push_back(wholeObjectOf(module, module[output].bag));
    InstrId culprit;
    for (auto next = std::ranges::find_if(suspects, differs); next != suspects.end();
         next = std::ranges::find_if(suspects, differs)) {
      culprit = producer(module, *next);
      suspects = objectsRead(reference_[entry_], producer(reference_[entry_], *next));
    }
    return culprit ? fmt::format("{} does not keep the items apart: ", describe(module, culprit)) : "";
  }

  Model reference_;
  const Model& after_;
  ModuleId entry_;
  std::stop_token stop_;
  std::vector<Shape> oldBatchShapes_;
  std::int64_t oldBatch_ = 1;
  std::int64_t newBatch_ = 1;
};

bool runsOnRandomInputs(const Model& model, ModuleId entry, const std::stop_token& stop) try {
  runStage(model, randomInputsFor(model, {.entry = entry}), {.entry = entry}, stop);
  return true;
} catch (const Error&) {
  throwIfStopped(stop);
  return false;
}

}  // namespace

std::string_view nameOf(ShapeCheck::Outcome outcome) {
  constexpr std::array<std::string_view, 3> kNames{"passed", "failed", "not judged"};
  return kNames[static_cast<std::size_t>(outcome)];
}

ShapeCheck checkNewShapes(const Model& before, const Model& after, ModuleId entry, const std::stop_token& stop) try {
  const Module& module = after[entry];
  const std::vector<Tensor> inputs = randomInputsFor(after, {.entry = entry});
  const OutputValues outputs = runStage(after, inputs, {.entry = entry}, stop).outputs;
  for (std::size_t position = 0; const OutputId output : module.outputs()) {
    const Tensor& value = outputs[position++].value();
    require(admits(module[output], value.shape), "{} comes out as {}, not {}", describe(module, output),
            shapeText(value.shape), shapeText(module[output].shape));
  }
  const RowCheck rows(before, after, entry, stop);
  if (!rows.isNeeded()) return {ShapeCheck::Outcome::Passed, "it runs on random inputs, and gives the stated shapes"};
  rows.run(inputs, outputs);
  return {ShapeCheck::Outcome::Passed,
          fmt::format("on random inputs, each row is what a batch of {} gives", rows.oldBatch())};
} catch (const InvalidInput& error) {
  if (runsOnRandomInputs(before, entry, stop)) return {ShapeCheck::Outcome::Failed, error.what()};
  return {ShapeCheck::Outcome::NotJudged,
          fmt::format("the model did not run on random inputs before either: {}", error.what())};
} catch (const Unsupported& error) {
  return {ShapeCheck::Outcome::NotJudged, error.what()};
}

}  // namespace passlens::engine
