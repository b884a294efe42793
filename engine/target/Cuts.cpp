#include "engine/target/Cuts.h"

#include <algorithm>
#include <set>

#include "core/formats/Exporter.h"
#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/target/ShippedForm.h"

namespace passlens::engine {

bool isExpandedWeight(const Module& module, ObjectId object) {
  const InstrId instr = producer(module, object);
  const std::optional<Operation> source = instr ? matchOperation(module, instr) : std::nullopt;
  if (!source || (source->kind != OpKind::Dequantize && source->kind != OpKind::Densify)) return false;
  return module[module[source->input(0)].bag].isConstant() || isExpandedWeight(module, source->input(0));
}

Cutter::Cutter(Model shipped, Target target, ModuleId entry, std::vector<Tensor> inputs, std::stop_token stop)
    : model_(std::move(shipped)),
      target_(std::move(target)),
      entry_(entry),
      inputs_(std::move(inputs)),
      stop_(std::move(stop)) {}

Selection Cutter::alone(const Location& instr) const {
  const Module& module = model_[instr.module];
  Selection selection{module.id(), {instr.entity.as<Instr>()}};
  for (const ObjectId object : objectsRead(module, selection.instrs[0])) {
    const BagId bag = module[object].bag;
    if (module[bag].role == BagRole::Temporary && module[bag].type != ElementType::Resource &&
        producer(module, object) && !isExpandedWeight(module, object) &&
        std::ranges::count(selection.inputs, bag) == 0) {
      selection.inputs.push_back(bag);
    }
  }
  for (const ObjectId result : objectsWritten(module, selection.instrs[0])) {
    if (module[result].type != ElementType::Resource) selection.outputs.push_back(module[result].bag);
  }
  return selection;
}

std::vector<Selection> Cutter::sideBySide() const {
  const Module& module = model_[entry_];
  std::vector<Selection> selections;
  std::map<BagId, std::size_t> madeIn;
  std::set<std::pair<std::size_t, BagId>> fed;
  for (const InstrId instr : module.program()) {
    const Selection own = alone({entry_, instr});
    if (own.outputs.empty() || isExpandedWeight(module, objectsWritten(module, instr)[0])) continue;
    std::size_t place = 0;
    const auto isMadeThere = [&](BagId bag) { return madeIn.contains(bag) && madeIn[bag] == place; };
    while (std::ranges::any_of(own.inputs, isMadeThere)) ++place;
    Selection& selection = place < selections.size() ? selections[place] : selections.emplace_back(Selection{entry_});
    selection.instrs.push_back(instr);
    for (const BagId bag : own.inputs) {
      if (fed.emplace(place, bag).second) selection.inputs.push_back(bag);
    }
    for (const BagId bag : own.outputs) madeIn[selection.outputs.emplace_back(bag)] = place;
  }
  return selections;
}

std::vector<std::optional<Excerpt>> Cutter::cut(std::span<const Selection> selections) const {
  std::map<ModuleId, PartFinder> finders;
  const auto partOf = [&](const Selection& selection, DerivedConstants constants) -> std::optional<Part> {
    try {
      return finders.try_emplace(selection.module, model_, selection.module).first->second.partOf(selection, constants);
    } catch (const Unsupported&) {
      return std::nullopt;
    }
  };
  // A lone operator gets its weights expanded, so that it is not blamed for the operator that would expand them.
  std::vector<std::optional<Part>> parts;
  std::vector<Location> wanted;
  for (const Selection& selection : selections) {
    const auto& part = parts.emplace_back(
        partOf(selection, selection.instrs.size() == 1 ? DerivedConstants::Fold : DerivedConstants::Compute));
    if (!part) continue;
    for (const std::vector<BagId>* bags : {&part->inputs, &part->folded}) {
      for (const BagId bag : *bags) wanted.push_back({part->module, bag});
    }
  }
  const CapturedValues values =
      captureValues(model_, wanted, inputs_, {.entry = entry_, .threads = target_.threads}, stop_);

  std::vector<std::optional<Excerpt>> cuts(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    throwIfStopped(stop_);
    std::optional<Part>& part = parts[i];
    if (part && !std::ranges::all_of(part->folded, [&](BagId bag) { return values.find(part->module, bag); }))
      part = partOf(selections[i], DerivedConstants::Compute);
    if (!part || part->outputs.empty()) continue;
    try {
      Excerpt excerpt = makeExcerpt(model_, *part, values, Numbering::Own);
      excerpt.model = shippedForm(excerpt.model, target_, stop_);
      exportModel(excerpt.model, shippedFormat(excerpt.model, target_));
      cuts[i] = std::move(excerpt);
    } catch (const Error&) {
      throwIfStopped(stop_);
    }
  }
  return cuts;
}

std::vector<std::optional<RunnerReply>> Cutter::ask(std::span<const std::optional<Excerpt>> cuts, bool runsThem) const {
  std::vector<RunnerJob> jobs;
  for (const std::optional<Excerpt>& cut : cuts) {
    if (cut)
      jobs.push_back({cut->model, runsThem ? std::vector<RunnerCall>{{{0}, cut->inputs}} : std::vector<RunnerCall>()});
  }
  std::vector<std::optional<RunnerReply>> replies(cuts.size());
  if (jobs.empty()) return replies;
  RunnerAnswers answers = askRunner(target_, jobs, stop_);
  for (std::size_t i = 0, next = 0; i < cuts.size(); ++i) {
    if (cuts[i]) replies[i] = std::move(answers.replies[next++]);
  }
  return replies;
}

Location Cutter::firstFailing(const std::function<bool(const Excerpt&, const RunnerReply&)>& showsFault) const {
  const std::vector<InstrId> program = model_[entry_].program();
  const auto failsWith = [&](std::size_t count) {
    const auto cuts = cut(std::array{Selection{entry_, {program.begin(), program.begin() + count}}});
    const std::optional<RunnerReply> reply = ask(cuts, true)[0];
    return reply && showsFault(*cuts[0], *reply);
  };
  std::size_t sound = 0;
  std::size_t failing = program.size() + 1;
  while (failing - sound > 1) {
    const std::size_t count = (sound + failing) / 2;
    (failsWith(count) ? failing : sound) = count;
  }
  return failing > program.size() ? Location() : Location{entry_, program[failing - 1]};
}

std::string likenessOf(const Module& module, InstrId instr) {
  constexpr std::size_t kMostParameterBytes = 64;
  const Operation operation = matchOperation(module, instr).value();
  std::string text = fmt::format("{} {} {}", nameOf(operation.kind), static_cast<int>(operation.activation),
                                 cast<Eval>(module[instr]).version);
  for (const auto& [name, value] : operation.attributes.all()) text += fmt::format(" {}={}", name, valueText(value));
  for (const std::vector<ObjectId>* objects : {&operation.inputs, &operation.outputs}) {
    for (const ObjectId id : *objects) {
      text += ';';
      if (!id) continue;
      const Object& object = module[id];
      const Bag& bag = module[object.bag];
      text += fmt::format("{} {} {} {} {} {} {}", specText(object), static_cast<int>(bag.role),
                          isExpandedWeight(module, id), bag.sparsity != nullptr, object.isPerChannel(), object.scale(),
                          object.zeroPoint());
      // Axes, sizes and permutations decide as much as attributes do.
      if (isInteger(bag.type) && bag.data.size() <= kMostParameterBytes) text += hex(bag.data.text());
    }
  }
  return text;
}

}  // namespace passlens::engine
