#include "views/graph/Card.h"

#include <algorithm>

#include "core/ir/AuthorPaths.h"
#include "core/ir/Data.h"
#include "core/ir/FusedGroups.h"
#include "core/ir/Naming.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/ops/BuiltinOptions.h"
#include "core/support/Error.h"
#include "core/support/Limits.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/facts/ShownAttributes.h"
#include "passes/Claims.h"
#include "views/Theme.h"
#include "views/graph/CardMetrics.h"

namespace passlens::views {
namespace {

constexpr std::size_t kMostRows = 12;
constexpr std::size_t kUsualKeywordBytes = 240;
constexpr int kMostFoldDepth = 8;
constexpr std::int64_t kMostShownValues = 4;
constexpr QRgb kFeatureColour = 0x1f7f8c;
constexpr QRgb kKernelColour = 0x6a4fc7;
constexpr QRgb kTensorColour = 0x4a6296;
constexpr QRgb kStorageColour = 0x565d94;

void append(std::string& line, std::string_view part) {
  if (!line.empty() && !part.empty()) line += " · ";
  line += part;
}

/// The few attributes that say most about an op.
std::string attributeSummary(const Module& module, const Op& op) {
  const Attributes& attributes = op.attributes;
  std::string line;
  const auto appendPair = [&](std::string_view word, std::string_view rows, std::string_view columns) {
    const std::int64_t height = attributes.integer(rows);
    const std::int64_t width = attributes.integer(columns);
    if (height <= 1 && width <= 1) return;
    append(line, height == width ? fmt::format("{} {}", word, height) : fmt::format("{} {}×{}", word, height, width));
  };
  if (attributes.find("stride_w")) {
    appendPair("window", "filter_height", "filter_width");
    appendPair("stride", "stride_h", "stride_w");
    appendPair("dilation", "dilation_h_factor", "dilation_w_factor");
    const std::string padding = lowerCase(printable(attributes.text("padding")));
    const Object* filter = op.operands.size() > 1 ? module.find(op.operands[1].use) : nullptr;
    const bool isPointwise = filter && filter->rank() == 4 && filter->shape[1] == 1 && filter->shape[2] == 1;
    if (!isPointwise && (!line.empty() || padding != "same")) append(line, padding);
    return line;
  }
  constexpr std::size_t kMostLength = 34;
  constexpr std::array kDull{"custom_code", "pot_scale_int16", "keep_num_dims", "asymmetric_quantize_inputs"};
  for (const Attribute& attribute : statedAttributes(op.kind, attributes)) {
    if (std::holds_alternative<Bytes>(attribute.value) || std::ranges::count(kDull, attribute.name)) continue;
    if (attribute.name == kFusionAttribute) continue;  // It has a row.
    const std::string part =
        attribute.value == AttributeValue(true) ? attribute.name : attribute.name + ' ' + valueText(attribute.value);
    if (line.size() + part.size() <= kMostLength) append(line, part);
  }
  return line;
}

class CardMaker {
public:
  CardMaker(const Model& model, const CardGraph& graph, GraphView view, const StageDiff& diff)
      : model_(model), module_(graph.module()), graph_(graph), rules_(rulesOf(view)), diff_(diff) {}

  Card make(EntityRef entity) && {
    card_ = {.entity = entity, .colour = colourOf(OpCategory::Other), .mark = markOf(entity), .title = label(entity)};
    card_.keywords.reserve(kUsualKeywordBytes);
    try {
      if (entity.kind == EntityKind::Instr) describeInstr(entity.as<Instr>());
      if (entity.kind == EntityKind::Object) describeObject(entity.as<Object>());
      if (entity.kind == EntityKind::Bag) describeBag(entity.as<Bag>());
      if (entity.kind == EntityKind::Input) describeTerminal(entity.as<Input>());
      if (entity.kind == EntityKind::Output) describeTerminal(entity.as<Output>());
    } catch (const std::exception&) {
      card_.detail = "malformed";  // The verifier says how.
    }
    if (!card_.mark && std::ranges::any_of(card_.rows, [](const CardRow& row) { return row.mark.has_value(); })) {
      card_.mark = DiffKind::Changed;
    }
    if (card_.rows.size() > kMostRows) {
      card_.rows[kMostRows - 1] = {"…", fmt::format("{} more", card_.rows.size() - kMostRows + 1)};
      card_.rows.resize(kMostRows);
    }
    addKeywords({card_.title, card_.badge, card_.detail, label(entity)});
    card_.keywords = lowerCase(std::move(card_.keywords));
    card_.size = metrics::sizeOf(card_);
    return std::move(card_);
  }

private:
  Mark markOf(EntityRef entity) const {
    const auto entry = diff_.find({module_.id(), entity});
    return entry == diff_.end() ? Mark() : entry->second;
  }

  void addKeywords(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      if (!word.empty()) card_.keywords.append(word).push_back('\n');
    }
  }

  void addKeywords(const View& view) { addKeywords({nameText(view.name), specText(view)}); }

  /// `isOwn` is false for a constant that may be named after another of its readers.
  void addKeywords(ObjectId id, bool isOwn = true) {
    const Object& object = module_[id];
    const bool mayBeTorch = object.name.find(';') != std::string::npos;
    const NamePart part = mayBeTorch ? ownPart(partsOfName(object.name), false) : NamePart();
    if (!part.isTorch) return addKeywords(object);
    card_.longNames += lowerCase(nameText(object.name)) + '\n';
    addKeywords({specText(object), isOwn ? shortName(module_, id) : ""});
    if (const InstrId maker = producer(module_, id); isOwn && module_.find(maker))
      addKeywords({nameText(ownPart(module_, maker).text)});
  }

  void addKeywords(const Origins& origins) {
    for (const std::int32_t origin : origins) addKeywords({fmt::format("#{}", origin)});
  }

  /// The bytes that a Copy or a Shuffle moves, which may be only part of a bag.
  std::string movedText(const Instr& instr) const {
    if (const Copy* copy = safe_cast<Copy>(&instr))
      return storageText(byteSize(module_[copy->into].type, module_[copy->into].count()));
    const Shuffle& shuffle = cast<Shuffle>(instr);
    std::uint64_t bytes = 0;
    for (const Shuffle::Move& move : shuffle.moves) {
      bytes += byteSize(module_[shuffle.into].type, elementCount(move.extents)).value_or(0);
    }
    return sizeText(bytes);
  }

  std::string inlineText(const CardGraph::Access& value, bool isWeight) const {
    if (rules_.valueCards == EntityKind::Bag || !value.object)
      return label(value.bag) + "  " + storageText(module_[value.bag].bytes());
    const Object& object = module_[value.object];
    if (rules_.valueCards == EntityKind::Object) return label(value.object) + "  " + compactSpec(object);
    if (!isWeight && !object.isQuantized() && object.count() > 0 && object.count() <= kMostShownValues) {
      if (const auto tensor = constantValue(module_, object)) return previewText(*tensor, kMostShownValues);
    }
    return compactSpec(object) + (object.isPerChannel() ? " per ch." : "");
  }

  /// A row for an operand that no edge shows.
  void addOperand(std::string key, const CardGraph::Access& value, bool isWeight = false) {
    if (!module_.find(value.bag)) return;
    if (!graph_.isInline(value.bag)) {
      if (!rules_.showsValues() && graph_.sources(value).empty() && module_[value.bag].size != 0) {
        card_.rows.push_back({std::move(key), "never written", value.entity()});
      }
      return;
    }
    CardRow row{std::move(key), inlineText(value, isWeight),
                rules_.valueCards == EntityKind::Bag ? value.bag : value.entity()};
    if (module_[value.bag].role == BagRole::Variable) row.value = "state " + row.value;
    if (const InstrId writer = graph_.foldedWriter(value)) {
      const std::string name = instrName(module_, writer);
      const std::string_view storedType = nameOf(module_[graph_.reads(writer)[0].bag].type);
      row.value = fmt::format("{} → {}", name == "Dequantize" && !rules_.showsValues() ? storedType : name, row.value);
      if (!rules_.showsValues()) row.entity = writer;
    }
    if (isWeight && value.object && !card_.rows.empty() && card_.rows[0].isName)
      addKeywords({shortName(module_, value.object)});
    CardGraph::Access link = value;
    for (int depth = 0; depth < kMostFoldDepth; ++depth) {
      const InstrId writer = graph_.foldedWriter(link);
      for (const EntityRef part : {EntityRef(link.object), EntityRef(link.bag), EntityRef(writer)}) {
        if (!row.mark) row.mark = markOf(part);
      }
      if (link.object) addKeywords(link.object, false);
      if (!writer) break;
      addKeywords({instrName(module_, writer)});
      addKeywords(module_[writer].origins);
      link = graph_.reads(writer)[0];
    }
    card_.rows.push_back(std::move(row));
  }

  void describeOperation(const Operation& operation) {
    if (operation.activation != Activation::None) card_.badge = nameOf(opKindOf(operation.activation));
    for (std::size_t slot = 0; slot < operation.inputs.size(); ++slot) {
      const OperandRole* role = infoOf(operation.kind).inputRole(slot);
      addOperand(role && !role->variadic ? std::string(role->name) : fmt::format("input {}", slot),
                 graph_.access(operation.inputs[slot]), role && (role->kernel || role->bias));
    }
  }

  /// One indented row for each op of a tree that is more than one operator.
  void describeTree(OpId root) {
    std::vector<std::pair<Operand, int>> stack{{{root, {}}, 0}};
    while (!stack.empty() && card_.rows.size() <= static_cast<std::size_t>(limits::kTreeDepth)) {
      const auto [operand, depth] = stack.back();
      stack.pop_back();
      const std::string indent(2 * std::min(depth, kMostFoldDepth), ' ');
      if (operand.use) addOperand(indent + "Load", graph_.access(operand.use));
      const Op* op = module_.find(operand.part);
      if (!op) continue;
      const bool isLoad = isa<Load>(*op) && op->operands[0].use;
      if (!isLoad) {
        card_.rows.push_back({indent + opName(*op), "", operand.part, markOf(operand.part)});
        addKeywords({opName(*op)});
      }
      for (auto child = op->operands.rbegin(); child != op->operands.rend(); ++child) {
        stack.emplace_back(*child, isLoad ? depth : depth + 1);
      }
    }
  }

  void describeEval(InstrId id, const Eval& eval) {
    const Op& op = module_[mainOp(module_, eval)];
    card_.colour = colourOf(infoOf(op.kind).category);
    if (!rules_.showsValues() && calledModules(op.attributes).empty()) card_.detail = attributeSummary(module_, op);
    addKeywords({infoOf(op.kind).fileName});
    for (const Attribute& attribute : engine::shownAttributes(op.kind, op.attributes)) {
      if (std::holds_alternative<Bytes>(attribute.value)) continue;
      addKeywords({attribute.name + '=' + valueText(attribute.value)});
    }
    if (const std::optional<Operation> operation = matchOperation(module_, id)) {
      describeOperation(*operation);
    } else {
      describeTree(eval.root);
    }
    for (const ModuleId callee : calledModules(op.attributes)) {
      if (callee.value >= model_.modules().size()) continue;
      card_.rows.push_back({"calls", fmt::format("{} {} ↗", callee.value, nameText(model_[callee].name()))});
      card_.rows.back().callee = callee;
    }
  }

  /// A group, whether proposed or planned, has the id of its last instruction as its number.
  void describeFusion(InstrId id) {
    const std::optional<std::int64_t> group = fusionOf(module_, id);
    if (!group) return;
    const InstrId last = card_.fusedInto = {static_cast<std::uint32_t>(*group)};
    if (last == id || !module_.find(last))
      return card_.rows.push_back({"fused", last == id ? "with those above" : "yes"});
    card_.rows.push_back({"fused into", instrName(module_, last) + ' ' + instrTag(module_, last), last});
  }

  /// The products of an attention would otherwise all look alike. Names from TensorFlow seldom say more than the card.
  void addAuthorsName(InstrId id) {
    const bool isComposite = card_.title != instrName(module_, id);
    if (rules_.showsValues() || !(isComposite || weightsOf(module_, id)) || !ownPart(module_, id).isTorch) return;
    card_.rows.push_back({.key = shortName(module_, id), .isName = true});
    addKeywords({card_.rows.back().key});
  }

  void describeInstr(InstrId id) {
    const Instr& instr = module_[id];
    card_.style = rules_.showsValues() ? Card::Style::Outlined : Card::Style::Solid;
    card_.title = operatorTitle(module_, id);
    card_.tag = instrTag(module_, id);
    addKeywords(instr.origins);
    if (instr.backend) addKeywords({nameOf(*instr.backend)});
    if (const Eval* eval = safe_cast<Eval>(&instr)) {
      addAuthorsName(id);
      describeEval(id, *eval);
      describeFusion(id);
    } else {
      addOperand("from", graph_.reads(id).at(0));
      card_.detail = movedText(instr);
    }
    if (!module_.position(id)) append(card_.detail, "in no block");
    if (rules_.extendCard) rules_.extendCard(graph_, id, card_);
    if (rules_.showsValues()) return;
    for (const CardGraph::Access& written : graph_.writes(id)) {
      if (!written.object) continue;
      addKeywords(written.object);
      // In this view a result has no card, so a new type or scale marks the card of its producer.
      if (!card_.mark && markOf(written.object) == DiffKind::Changed) card_.mark = DiffKind::Changed;
    }
  }

  void describeObject(ObjectId id) {
    const Object& object = module_[id];
    constexpr std::array kColours{kTensorColour, kFeatureColour, kKernelColour};
    card_.colour = kColours[static_cast<std::size_t>(object.kind)];
    card_.title = compactSpec(object);
    card_.tag = label(id);
    if (!object.name.empty()) card_.detail = shortName(module_, id);
    card_.rows.push_back({std::string(nameOf(object.kind)),
                          fmt::format("{} on {}", layoutName(object), object.bag ? label(object.bag) : "no bag")});
    if (object.isQuantized()) card_.rows.push_back({"", quantizationText(object)});
    addKeywords(id);
    addKeywords(object.origins);
  }

  void describeBag(BagId id) {
    const Bag& bag = module_[id];
    card_.colour = kStorageColour;
    card_.title = fmt::format("{} {}", storageText(bag.bytes()), nameOf(bag.type));
    card_.tag = label(id);
    if (bag.role != BagRole::Temporary) card_.badge = nameOf(bag.role);
    if (bag.slot) card_.detail = fmt::format("{} arena at {}", nameOf(bag.slot->backend), bag.slot->offset);
    for (const ObjectId view : dependent_objects(module_, id)) {
      const Object& object = module_[view];
      card_.rows.push_back(
          {label(view), fmt::format("{} {}", compactSpec(object), layoutName(object)), view, markOf(view)});
      addKeywords(view);
    }
    addKeywords(bag.origins);
  }

  template <class Claim>
  void describeTerminal(Id<Claim> id) {
    const View& view = module_[id];
    card_.style = Card::Style::Terminal;
    card_.title = shortName(passes::callersName(model_, module_.id(), id));
    card_.tag = passes::kClaimWord<Claim>;
    addKeywords(view);
    addKeywords({card_.tag});
    if (card_.entity.kind == EntityKind::Output) addOperand("value", {{}, view.bag});
  }

  const Model& model_;
  const Module& module_;
  const CardGraph& graph_;
  const ViewRules& rules_;
  const StageDiff& diff_;
  Card card_;
};

}  // namespace

Card makeCard(const Model& model, const CardGraph& graph, GraphView view, const StageDiff& diff, EntityRef entity) {
  return CardMaker(model, graph, view, diff).make(entity);
}

}  // namespace passlens::views
