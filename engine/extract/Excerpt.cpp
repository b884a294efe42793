#include "engine/extract/Excerpt.h"

#include <algorithm>
#include <utility>

#include "core/formats/Numbering.h"
#include "core/ir/Naming.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/timeline/Timeline.h"
#include "passes/Pass.h"
#include "runtime/RandomTensor.h"

namespace passlens::engine {
namespace {

/// What is true of any part of a model. Other metadata describes its interface, or holds indices.
constexpr auto kLastingMetadata = std::to_array<std::string_view>({"min_runtime_version", "reduced_precision_support"});

std::vector<ModuleId> modulesOf(const Model& stage, const Part& part) {
  if (!part.isWhole) return modulesReachedFrom(stage, part.module, part.instrs);
  std::vector<ModuleId> all(stage.modules().size());
  std::ranges::transform(stage.modules(), all.begin(), &Module::id);
  return all;
}

class ExcerptMaker {
public:
  ExcerptMaker(const Model& stage, const Part& part, const CapturedValues& values, Numbering numbering)
      : stage_(stage),
        source_(stage[part.module]),
        values_(values),
        numbering_(numbering),
        excerpt_{.part = part, .sources = modulesOf(stage, part)},
        builder_(excerpt_.sources.size()) {
    for (const ModuleId module : excerpt_.sources) copies_.emplace(module, ModuleId(copies_.size()));
  }

  Excerpt make() && {
    for (const ModuleId module : excerpt_.sources) {
      if (module == source_.id() && !excerpt_.part.isWhole) {
        copyPart();
      } else {
        copyWhole(stage_[module]);
      }
    }
    copyInfo();
    const bool reshaped = giveValues();
    excerpt_.model = std::move(builder_).finish();
    if (reshaped) excerpt_.model = runPipeline(excerpt_.model, "shape-inference").result();
    return std::move(excerpt_);
  }

private:
  void copyWhole(const Module& module) {
    Editor editor = builder_.edit(copies_.at(module.id()));
    const ModuleCopy copy(module, module.program(), module.all<Bag>(), copies_, numbering_, editor);
    // Under the same ids, by which signatures know them.
    for (const InputId input : module.inputs()) editor.addAt(input, Input{{copy.copyOf(module[input])}});
    for (const OutputId output : module.outputs()) editor.addAt(output, Output{{copy.copyOf(module[output])}});
  }

  template <class Claim>
  View viewOf(BagId bag, const std::vector<Id<Claim>>& claims) const {
    return claims.empty() ? View(source_[wholeObjectOf(source_, bag)]) : View(source_[claims.front()]);
  }

  void copyPart() {
    const Part& part = excerpt_.part;
    Editor editor = builder_.edit({0});
    const ModuleCopy copy(source_, part.instrs, {}, copies_, numbering_, editor);
    for (const BagId bag : part.inputs) {
      if (const Bag& storage = editor.module()[copy.copyOf(bag)]; storage.isConstant())
        editor.set(copy.copyOf(bag), Bag{.type = storage.type, .size = storage.size, .origins = storage.origins});
      editor.add(Input{{copy.copyOf(viewOf(bag, inputsOn(source_, bag)))}});
    }
    for (const BagId bag : part.outputs) editor.add(Output{{copy.copyOf(viewOf(bag, outputsOn(source_, bag)))}});
    for (const BagId bag : part.folded) {
      const Tensor& value = values_.ofBags.at({source_.id(), bag});
      if (const ObjectId object = wholeObjectOf(editor.module(), copy.copyOf(bag));
          object && !editor.module()[object].isStatic())
        editor.reshape(object, value);
      editor.update(copy.copyOf(bag), [&](Bag& storage) {
        storage.role = BagRole::Constant;
        storage.data = value.data;
      });
    }
  }

  /// A tensor keeps the name that it had in the signature. The others are named as their files are.
  template <class Claim>
  auto entriesFor(std::span<const BagId> bags, const std::vector<Signature::Entry<Claim>>& old,
                  std::string_view stem) const {
    std::vector<Signature::Entry<Claim>> entries;
    for (const BagId bag : bags) {
      const auto same = std::ranges::find(old, bag, [&](const auto& entry) { return source_[entry.arg].bag; });
      std::string name = same == old.end() ? fmt::format("{}_{}", stem, entries.size()) : same->name;
      while (same == old.end() && std::ranges::count(old, name, &Signature::Entry<Claim>::name)) name += '_';
      entries.push_back({std::move(name), Id<Claim>(entries.size())});
    }
    return entries;
  }

  void copyInfo() {
    const ModelInfo& old = stage_.info();
    ModelInfo& info = builder_.info();
    info = {old.format, 0, old.description, old.signatures, old.metadata, old.archive, {}, old.extras};
    if (numbering_ == Numbering::Own && std::erase_if(info.metadata, holdsIndices) > 0)
      excerpt_.notices.emplace_back("left out the metadata that holds the whole model's indices");
    if (excerpt_.part.isWhole) return;

    info.signatures.clear();
    if (const auto own = std::ranges::find(old.signatures, source_.id(), &Signature::module);
        own != old.signatures.end()) {
      info.signatures.push_back({own->key,
                                 {0},
                                 entriesFor(excerpt_.part.inputs, own->inputs, "input"),
                                 entriesFor(excerpt_.part.outputs, own->outputs, "output")});
    }
    std::vector<std::string> dropped;
    std::erase_if(info.metadata, [&](const Metadata& entry) {
      if (std::ranges::count(kLastingMetadata, entry.name)) return false;
      dropped.push_back("metadata " + quote(entry.name));
      return true;
    });
    if (!std::exchange(info.archive, {}).empty()) dropped.emplace_back("the packed files");
    if (!dropped.empty()) excerpt_.notices.push_back("left out what describes the whole model: " + join(dropped, ", "));
  }

  /// Says whether a stored shape turned out to be only a hint, so that those after it need correcting too.
  bool giveValues() {
    Editor editor = builder_.edit({0});
    const Module& module = editor.module();
    const std::vector<InputId> inputs = module.inputs();
    std::vector<std::string> invented;
    bool reshaped = false;
    for (const InputId input : inputs) {
      const BagId original = excerpt_.part.inputs[excerpt_.inputs.size()];
      const Tensor* captured = values_.find(source_.id(), original);
      if (!captured) invented.push_back(describe(source_, original));
      const TensorSpec spec{module[input].type, module[input].nominalShape(), module[input].quantization};
      excerpt_.inputs.push_back(captured ? *captured : runtime::randomTensor(spec, input.value));
      if (captured && !excerpt_.part.isWhole) reshaped |= fitToValue(editor, input, *captured);
    }
    if (!invented.empty()) {
      excerpt_.notices.push_back(
          fmt::format("{}{} got random values, because {}", invented.front(),
                      invented.size() > 1 ? fmt::format(" and {} more", invented.size() - 1) : "",
                      values_.obstacle.empty() ? "the run does not reach that subgraph" : values_.obstacle));
    }
    return reshaped;
  }

  /// Dynamic extents stay so, but the file suggests the captured ones, which other runtimes then allocate.
  static bool fitToValue(Editor& editor, InputId input, const Tensor& value) {
    const Input stored = editor.module()[input];
    const ObjectId object = wholeObjectOf(editor.module(), stored.bag);
    if (!object || stored.shape == value.shape) return false;
    if (!stored.ranked || !admits(stored, value.shape)) {
      editor.reshape(object, value);
      return true;
    }
    editor.update(input, [&](Input& view) { view.standIn = value.shape; });
    editor.update(object, [&](Object& view) { view.standIn = value.shape; });
    return false;
  }

  const Model& stage_;
  const Module& source_;
  const CapturedValues& values_;
  Numbering numbering_;
  Excerpt excerpt_;
  ModelBuilder builder_;
  std::map<ModuleId, ModuleId> copies_;
};

}  // namespace

Excerpt makeExcerpt(const Model& stage, const Part& part, const CapturedValues& values, Numbering numbering) {
  return ExcerptMaker(stage, part, values, numbering).make();
}

void computeOutputs(Excerpt& excerpt, const RunOptions& options, const std::stop_token& stop) try {
  const RunOptions own{.backend = options.backend, .threads = options.threads, .lowering = options.lowering};
  for (std::optional<Tensor>& output : runStage(excerpt.model, excerpt.inputs, own, stop).outputs)
    excerpt.outputs.push_back(*std::move(output));
} catch (const Cancelled&) {
  throw;
} catch (const Error& error) {
  excerpt.notices.push_back(
      fmt::format("no outputs are saved, because PassLens cannot run the part: {}", error.what()));
}

Excerpt extract(const Model& stage, const Selection& selection, std::span<const Tensor> inputs,
                const RunOptions& options, const std::stop_token& stop) {
  throwIfErrors(verify(stage));
  const Module& entry = stage[options.entry];
  const auto isAdmitted = [&](InputId input, const Tensor& value) { return admits(entry[input], value.shape); };
  require(std::ranges::equal(entry.inputs(), inputs, isAdmitted),
          "this stage was made for inputs of other shapes; run it once with these first");
  const Model plain = passes::withoutLowering(stage);
  const Part part = PartFinder(plain, selection.module).partOf(selection);
  require(!part.outputs.empty(), "these operators compute no tensor that could be an output; add one that does");

  std::vector<Location> wanted;
  wanted.reserve(part.inputs.size());
  for (const BagId bag : part.inputs) wanted.push_back({part.module, bag});
  Excerpt excerpt = makeExcerpt(plain, part, captureValues(plain, wanted, inputs, options, stop), Numbering::OfSource);
  computeOutputs(excerpt, options, stop);
  return excerpt;
}

}  // namespace passlens::engine
