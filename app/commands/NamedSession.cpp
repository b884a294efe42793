#include "app/commands/NamedSession.h"

#include "app/commands/Caller.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/measures/RealValues.h"
#include "engine/sequence/SequencePlan.h"
#include "engine/session/StageInterfaces.h"
#include "engine/timeline/Stepping.h"
#include "passes/UserText.h"
#include "runtime/executor/CarriedState.h"

namespace passlens::app {

void SessionOptions::declare(CLI::App& command) {
  addStageOptions(command, stage);
  command.add_flag("--carry", carries, "Feed each output into the input of the same name in the next run");
  addRepeatable(command, "--watch", watched, "Also give this tensor: a name, %7, or #3 for that operator's result");
  command.add_flag("--real-values", givesRealValues, "Give quantised tensors as float32, not as the stored integers");
}

std::vector<std::string> uniqueNames(std::vector<std::string> names) {
  std::map<std::string, int> uses;
  for (const std::string& name : names) ++uses[name];
  const auto clashes = [&](const std::string& name) { return name.empty() || uses[name] > 1; };
  for (std::size_t position = 0; position < names.size(); ++position) {
    if (!clashes(names[position])) continue;
    names[position] = std::to_string(position);
    // Another may have that number as its name, and then all go by their positions.
    if (uses[names[position]] > 0) return uniqueNames(std::vector<std::string>(names.size()));
  }
  return names;
}

NamedSession::NamedSession(Model model, SessionOptions options)
    : model_(std::move(model)), options_(std::move(options)) {
  throwIfErrors(verify(model_));
  const passes::PipelineOptions wanted = pipelineOptionsOf(options_.stage, model_);
  if (wanted.entry.value >= model_.modules().size())
    unsupported("the model has no subgraph, so there is nothing to run");
  run_ = runOptionsOf(wanted);
  run_.carry = options_.carries;
  const Module& entry = model_[run_.entry];
  for (const InputId input : entry.inputs()) entryShapes_.push_back(entry[input].nominalShape());
  for (const auto& [position, shape] : wanted.inputShapes) entryShapes_[position] = shape;
  const auto keepsState = [&](ModuleId each) { return engine::keepsState(model_, each); };
  hasState_ = run_.carry || std::ranges::any_of(engine::entriesOf(model_), keepsState);
  if (run_.carry) engine::requireSomethingToCarry(model_, run_.entry);
}

NamedSession::Inputs& NamedSession::inputsOf(ModuleId entry) {
  const auto [known, isNew] = inputs_.try_emplace(entry);
  if (!isNew || !run_.carry) return known->second;
  for (const runtime::CarriedPort& port : runtime::carriedPortsOf(model_, entry)) {
    if (port.input)
      known->second.carriedZeros[*port.input] = engine::loadInput(model_, entry, *port.input, {.fill = 0});
  }
  return known->second;
}

std::vector<Tensor> NamedSession::inOrder(ModuleId entry, const engine::NamedInputs& inputs) {
  const Module& module = model_[entry];
  auto& [positions, carriedZeros] = inputsOf(entry);
  std::vector<Tensor> tensors(module.inputs().size());
  std::vector<bool> isGiven(tensors.size());
  for (const auto& [name, value] : inputs) {
    auto known = positions.find(name);
    if (known == positions.end())
      known = positions.emplace(name, engine::soleInputNamed(model_, entry, name.empty() ? "0" : name)).first;
    const std::size_t position = known->second;
    const InputId input = module.inputs()[position];
    if (isGiven[position]) invalid("{} is given twice", describe(module, input));
    if (state_ != State::Fresh && carriedZeros.contains(position))
      invalid("{} is carried from the last run; reset the session to start from a value of your own",
              describe(module, input));
    isGiven[position] = true;
    const Tensor* array = std::get_if<Tensor>(&value);
    if (!array) {
      tensors[position] = engine::loadInput(model_, entry, position, {.file = std::get<std::filesystem::path>(value)});
      continue;
    }
    try {
      tensors[position] = engine::fittedToInput(*array, module[input]);
    } catch (const InvalidInput&) {
      rethrowWithContext("the array for " + describe(module, input));
    }
  }
  for (std::size_t position = 0; position < tensors.size(); ++position) {
    if (isGiven[position]) continue;
    const auto zeros = carriedZeros.find(position);
    if (zeros == carriedZeros.end()) {
      invalid("the input {} is not given", quote(uniqueNames(runtime::portNamesOf(model_, entry).inputs)[position]));
    }
    tensors[position] = zeros->second;
  }
  return tensors;
}

void NamedSession::prepare(std::vector<Shape> entryShapes, const std::stop_token& stop) {
  require(state_ == State::Fresh || !hasState_,
          "the inputs have other shapes than in the last run, so the state cannot be kept; reset the session first");
  const Caller stoppable{.stop = stop, .notice = caller().notice};
  const CallerScope scope(stoppable);
  passes::PipelineOptions pipeline = engine::pipelineOptionsFor(run_, {});
  for (std::size_t i = 0; i < entryShapes.size(); ++i) pipeline.inputShapes[i] = entryShapes[i];
  session_.reset();
  outputNames_.clear();
  stage_ = runTimeline(options_.stage, model_, "default", pipeline).result();
  run_.watch.clear();
  for (const std::string& name : options_.watched)
    run_.watch.push_back(engine::findEntity(stage_, name, EntityKind::Object));
  // The timeline has verified its last stage, unless it was cut at a rewrite.
  session_.emplace(stage_, run_, engine::SessionSettings{.isVerified = options_.stage.after.empty()});
  entryShapes_ = std::move(entryShapes);
}

engine::OutputValues NamedSession::run(ModuleId entry, std::span<const Tensor> inputs, const std::stop_token& stop,
                                       const engine::Session::Observer& observer) {
  require(state_ != State::HalfUpdated || !hasState_,
          "the last run did not finish, so the state is only half updated; reset the session first");
  if (entry == run_.entry && !std::ranges::equal(inputs, entryShapes_, {}, &Tensor::shape)) {
    std::vector<Shape> shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
    prepare(std::move(shapes), stop);
  } else if (!session_) {
    prepare(entryShapes_, stop);
  }
  const std::vector<Tensor> fed = engine::inputsForStage(model_[entry], stage_[entry], inputs);
  const bool isFresh = std::exchange(state_, State::HalfUpdated) == State::Fresh;
  engine::OutputValues outputs = session_->run(entry, fed, isFresh, stop, observer);
  state_ = State::InUse;
  return outputs;
}

NamedTensors NamedSession::run(std::string_view signature, const engine::NamedInputs& inputs,
                               const std::stop_token& stop) {
  const ModuleId entry = signature.empty() ? run_.entry : passes::signatureNamed(model_, signature).module;
  std::map<Location, Tensor> seen;
  engine::Session::Observer keep;
  if (!options_.watched.empty())
    keep = [&seen](const Location& where, const TensorRef& value) { seen[where] = value.toTensor(); };
  const engine::OutputValues outputs = run(entry, inOrder(entry, inputs), stop, keep);

  const auto [names, isNew] = outputNames_.try_emplace(entry);
  if (isNew) names->second = uniqueNames(runtime::portNamesOf(stage_, entry).outputs);
  const Module& lowered = session_->lowered()[entry];
  NamedTensors values;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) continue;
    const bool isConstant = constantValue(lowered, lowered[lowered.outputs()[i]]).has_value();
    values.emplace_back(names->second[i], forCaller(*outputs[i], isConstant));
  }
  addWatched(entry, seen, values);
  return values;
}

void NamedSession::addWatched(ModuleId entry, const std::map<Location, Tensor>& seen, NamedTensors& values) const {
  const std::map<Location, Tensor>& constants = session_->watchedConstants();
  for (std::size_t i = 0; i < run_.watch.size(); ++i) {
    const Location& where = run_.watch[i];
    const std::string& name = options_.watched[i];
    if (seen.contains(where) || constants.contains(where)) {
      values.emplace_back(name, forCaller((seen.contains(where) ? seen : constants).at(where), !seen.contains(where)));
    } else if (where.module == entry) {  // One in another signature, or in a branch, need not be computed.
      invalid("{} was not computed; try an earlier stage, such as --pipeline none", quote(name));
    }
  }
}

Tensor NamedSession::forCaller(const Tensor& value, bool isConstant) const {
  if (options_.givesRealValues && value.isQuantized()) return engine::compare::converted(value, {ElementType::Float32});
  return isConstant ? Tensor{value, Bytes::copyOf(value.data.text())} : value;
}

NamedTensors NamedSession::carriedValues() const {
  NamedTensors values;
  if (!session_ || state_ == State::Fresh) return values;
  for (const auto& [name, value] : session_->carriedValues()) values.emplace_back(name, forCaller(value, false));
  return values;
}

}  // namespace passlens::app
