// In integers, all parts of a Concatenation have one scale, so pixel coordinates leave no steps for the scores beside
// them. A layer that reads such a tensor becomes a sum of one layer for each part. An output becomes one for each part.
#include "core/ir/Data.h"
#include "core/ir/Queries.h"
#include "core/ops/shapes/Axes.h"
#include "core/support/Error.h"
#include "passes/Walks.h"
#include "passes/fitting/Retyping.h"
#include "passes/graph/Builder.h"
#include "passes/quantize/Calculator.h"
#include "passes/quantize/Layer.h"
#include "passes/quantize/Memo.h"
#include "passes/quantize/Ranges.h"

namespace passlens::passes::quantize {
namespace {

constexpr auto kSplitParameters =
    std::to_array<PassParameter>({{"outputs", PassParameter::Type::Flag, "false",
                                   "Also split the model's outputs, which its caller must then join."}});

/// The smallest part would have 4 bits or fewer.
constexpr float kUnlikeRatio = 16;
constexpr std::array kConcatenation{OpKind::Concatenation};

using PartRanges = std::map<Location, Range>;

/// The layer that is the only reader of a concatenation of channels.
std::optional<Producer> readingLayer(const Module& module, const Operation& concatenation) {
  const ObjectId whole = concatenation.outputs[0];
  const int rank = module[whole].rank();
  if (otherNeed(module, whole) || !hasReaders(module, module[whole].bag) || rank == 0 ||
      shapes::resolveAxis(concatenation.attributes.integer("axis"), rank) != rank - 1) {
    return std::nullopt;
  }
  const InstrId instr = parent(module, consumers(module, whole)[0]);
  const std::optional<Operation> reader = matchOperation(module, instr);
  const std::optional<Layer> layer = reader ? layerOf(module, *reader) : std::nullopt;
  const bool sumsChannels = layer && layer->groups == 1 && !hasOtherActivation(*reader) &&
                            (layer->kind == Layer::Kind::Product || layer->kind == Layer::Kind::Convolution) &&
                            isPlainConstant(module, reader->input(kWeightSlot)) &&
                            module[reader->input(kWeightSlot)].shape.back() == module[whole].shape.back();
  return sumsChannels ? std::optional(Producer{instr, *reader}) : std::nullopt;
}

bool isOnlyAnOutput(const Site<Instr>& site, ObjectId whole) {
  const BagId bag = site.module[whole].bag;
  return site.context.arguments.flag("outputs") && outputsOn(site.module, bag).size() == 1 &&
         !hasReaders(site.module, bag) && isCalledOnlyByUser(site.context.model(), site.module);
}

std::optional<Operation> splittable(const Site<Instr>& site) {
  const Module& module = site.module;
  std::optional<Operation> found = matchOneOf(site, kConcatenation);
  if (!found || hasOtherActivation(*found) || module[found->outputs[0]].type != ElementType::Float32 ||
      !ownsItsBag(module, found->outputs[0])) {
    return std::nullopt;
  }
  const auto isComputed = [&](ObjectId part) { return producerOf(module, part) && module[part].isStatic(); };
  const bool canSplit = std::ranges::all_of(found->inputs, isComputed) &&
                        (isOnlyAnOutput(site, found->outputs[0]) || readingLayer(module, *found));
  return canSplit ? found : std::nullopt;
}

void splitLayer(Editor& editor, const Operation& concatenation, const Producer& layer) {
  const Module& module = editor.module();
  const Tensor weights = floatConstant(module, layer.operation.input(kWeightSlot)).value();
  const Shape shape = module[layer.operation.outputs[0]].shape;
  Builder builder(editor, layer.instr);
  std::vector<ObjectId> terms;
  std::int64_t first = 0;
  for (const ObjectId part : concatenation.inputs) {
    Shape ofPart = weights.shape;
    ofPart.back() = module[part].shape.back();
    Operation term = layer.operation;
    term.activation = Activation::None;
    term.inputs.resize(terms.empty() ? term.inputs.size() : 2);
    term.inputs[0] = part;
    term.inputs[kWeightSlot] =
        builder.constant(tensorOf(ofPart, rowsOf(weights, weights.shape.back()).middleCols(first, ofPart.back())));
    first += ofPart.back();
    terms.push_back(builder.emit(term, shape));
    if (terms.size() == 2 && first < weights.shape.back()) terms = {builder.emit(OpKind::Add, terms, shape)};
  }
  builder.finish(operationOf(OpKind::Add, terms), layer.operation.activation);
}

void splitOutput(Change& change, const Model& model, const Operation& concatenation) {
  const Module& module = change.module();
  const OutputId whole = outputsOn(module, module[concatenation.outputs[0]].bag).front();
  const std::string name = module[whole].name;
  std::vector<OutputId> parts;
  for (const ObjectId part : concatenation.inputs) {
    change.update(part, [&](Object& object) { object.name = fmt::format("{}_{}", name, parts.size()); });
    parts.push_back(change.add(Output{{module[part]}}));
  }
  Outline outline = module.outline();
  outline.outputs.resize(outline.outputs.size() - parts.size());
  outline.outputs.insert(std::ranges::find(outline.outputs, whole), parts.begin(), parts.end());
  change.setOutline(std::move(outline));
  change.destroy(whole);

  std::vector<Signature> signatures = model.info().signatures;
  for (Signature& signature : signatures) {
    const auto entry = std::ranges::find(signature.outputs, whole, &Signature::Entry<Output>::arg);
    if (signature.module != module.id() || entry == signature.outputs.end()) continue;
    std::vector<Signature::Entry<Output>> entries;
    entries.reserve(parts.size());
    for (const OutputId part : parts) entries.push_back({fmt::format("{}_{}", entry->name, entries.size()), part});
    signature.outputs.insert(signature.outputs.erase(entry), entries.begin(), entries.end());
  }
  change.setSignatures(std::move(signatures));
}

class SplitConcatenations final : public Pass {
public:
  SplitConcatenations()
      : Pass({"split-concatenations",
              "Keeps parts of unlike range apart, where a layer or the caller reads them joined.",
              Exactness::WithinRounding, kSplitParameters}) {}

  void run(PassContext& context) const override {
    std::vector<Location> parts;
    forEachInstr(context, [&](const Site<Instr>& site) {
      for (const ObjectId part : splittable(site).value_or(Operation()).inputs)
        parts.push_back({site.module.id(), part});
    });
    if (parts.empty() || !context.samples) return;
    const auto ranges = SampleMemo::recall<PartRanges>(context, std::string(id()) + context.arguments.spelling(), [&] {
      const auto seen = std::make_shared<PartRanges>();
      context.samples->observe(context.model(), parts, [&](std::size_t, const Location& part, const TensorRef& value) {
        (*seen)[part] = (*seen)[part].joinedWith(ordinaryRangeOf(std::span(value.data<float>(), value.count())));
      });
      return seen;
    });
    forEachInstr(context, [&](const Site<Instr>& site) {
      if (const std::optional<Operation> concatenation = splittable(site)) split(site, *concatenation, *ranges);
    });
  }

private:
  static void split(const Site<Instr>& site, const Operation& concatenation, const PartRanges& ranges) {
    Range peaks;
    for (const ObjectId part : concatenation.inputs) {
      const auto seen = ranges.find({site.module.id(), part});
      const float peak = seen == ranges.end() ? 0 : seen->second.peak();
      if (peak > 0) peaks = peaks.joinedWith({peak, peak});
    }
    if (!(peaks.high >= kUnlikeRatio * peaks.low)) return site.decline("its parts have like ranges");
    Change change = site.begin(fmt::format("one part reaches {:.3g}, and another only {:.3g}", peaks.high, peaks.low));
    if (const std::optional<Producer> layer = readingLayer(site.module, concatenation)) {
      splitLayer(change, concatenation, *layer);
    } else {
      splitOutput(change, site.context.model(), concatenation);
    }
    eraseWithOperands(change, site.id);
    change.commit();
  }
};

}  // namespace
}  // namespace passlens::passes::quantize

namespace passlens::passes {

const Pass& splitConcatenations() { return instanceOf<quantize::SplitConcatenations>(); }

}  // namespace passlens::passes
