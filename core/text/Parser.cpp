#include "core/text/Parser.h"

#include <algorithm>
#include <unordered_map>

#include "core/ir/Editor.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Limits.h"
#include "core/support/Parsing.h"
#include "core/text/ParseExtras.h"
#include "core/text/ParseParts.h"
#include "core/text/Printer.h"

namespace passlens {
namespace {

using namespace text;
using Kind = TokenStream::Kind;

/// The id that a label such as B3 spells; none if it is not of that form.
template <class Entity>
Id<Entity> spelledId(std::string_view word) {
  std::string prefix = label(Id<Entity>{0});
  prefix.pop_back();
  const auto number = word.starts_with(prefix) ? wholeNumber<std::uint32_t>(word.substr(prefix.size())) : std::nullopt;
  return number && *number < limits::kEntityId ? Id<Entity>{*number} : Id<Entity>{};
}

template <class Entity>
Id<Entity> parseId(TokenStream& in) {
  const Id<Entity> id = spelledId<Entity>(in.peek().text);
  if (!id) in.expected("a label such as " + label(Id<Entity>{1}));
  in.accept(in.peek().text);
  return id;
}

std::uint64_t parseOffset(TokenStream& in, std::string_view keyword) {
  in.expect(keyword);
  return inParentheses(in, [](TokenStream& stream) { return stream.number<std::uint64_t>(); });
}

class ModuleParser {
public:
  ModuleParser(TokenStream& in, Editor& editor) : in_(in), editor_(editor), module_(editor.module()) {}

  void parse() {
    Outline outline{optionalName()};
    outline.channelsFirst = in_.accept("channels_first");
    if (in_.accept("debug")) outline.debugIndex = parseNumberArgument(in_);
    editor_.setOutline(std::move(outline));
    in_.expect("{");
    while (!in_.accept("}")) parseStatement();
    outline = module_.outline();
    outline.blocks = std::move(blocks_);
    editor_.setOutline(std::move(outline));
  }

private:
  void parseStatement() {
    if (in_.accept("bag")) return parseBag();
    if (in_.accept("input")) return parseArg<Input>();
    if (in_.accept("output")) return parseArg<Output>();
    const bool free = in_.accept("free");
    if (in_.accept("object")) {
      declareObject(in_.take(Kind::Label, "an object's label"));
    } else if (in_.accept("block")) {
      parseBlock(free);
    } else if (free && in_.accept("op")) {
      parseOp(0);
    } else if (const InstrId instr = parseInstr(); !free) {
      if (blocks_.empty()) blocks_.push_back(editor_.add(Block{}));
      editor_.append(blocks_.back(), instr);
    }
  }

  std::string optionalName() { return in_.peek().kind == Kind::String ? in_.string() : ""; }

  template <class Entity>
  Id<Entity> fresh(Id<Entity> id) {
    if (module_.find(id)) in_.fail(label(id) + " is declared twice");
    // The ids that are skipped take room in every table.
    constexpr std::size_t kRowBytes = 16;
    if (id && id.value > module_.idLimit<Entity>())
      in_.allowance().spend(id.value - module_.idLimit<Entity>(), kRowBytes);
    return id ? id : Id<Entity>{module_.idLimit<Entity>()};
  }

  BagId bagRef() {
    if (in_.accept("_")) return {};
    if (in_.peek().kind == Kind::Label) return module_[objectRef(true)].bag;
    const BagId id = parseId<Bag>(in_);
    if (!module_.find(id)) in_.fail(label(id) + " is not declared");
    return id;
  }

  ObjectId objectRef(bool required = false) {
    if (!required && in_.accept("_")) return {};
    const std::string_view word = in_.take(Kind::Label, "an object");
    const auto named = namedObjects_.find(word);
    const ObjectId id = named == namedObjects_.end() ? spelledId<Object>(word) : named->second;
    if (!module_.find(id)) in_.fail(std::string(word) + " is not declared");
    return id;
  }

  bool parseBagTrait(Bag& bag) {
    if (in_.accept("variable")) {
      bag.role = BagRole::Variable;
    } else if (in_.accept("sparse")) {
      bag.sparsity = std::make_shared<Sparsity>(parseSparsity(in_));
    } else if (in_.accept("encoding")) {
      bag.encoding = in_.string();
    } else if (in_.accept("palette")) {
      bag.encoding = kPaletteEncoding;
      bag.palette = std::make_shared<Palette>(parsePalette(in_));
    } else if (in_.peek().text == "=" && in_.peek(1).kind != Kind::Word && in_.accept("=")) {
      bag.role = BagRole::Constant;
      bag.data = parseData(in_, bag.type, bag.size);
    } else {
      return false;
    }
    return true;
  }

  void parseBag() {
    const BagId id = fresh(parseId<Bag>(in_));
    in_.expect(":");
    const TensorSpec spec = parseSpec(in_);
    if (spec.rank() != 1) in_.fail("a bag has a size, not a shape");
    Bag bag{spec.type, spec.count()};
    while (parseBagTrait(bag)) {
    }
    if (in_.accept("from")) bag.origins = parseOrigins(in_);
    if (in_.accept("def")) {
      const BackendSet defBackends = parseBackendSet(in_);
      in_.expect("use");
      bag.lowerInfo.emplace(defBackends, parseBackendSet(in_));
    }
    if (in_.peek().text == "data_offset") bag.dataOffset = parseOffset(in_, "data_offset");
    if (in_.accept("arena")) {
      bag.slot = inParentheses(in_, [](TokenStream& in) {
        const BackendId backend = parseBackend(in);
        in.expect(",");
        return ArenaSlot{backend, in.number<std::uint64_t>()};
      });
    }
    editor_.addAt(id, std::move(bag));
  }

  BlockQuantization parseBlocks() {
    // The scales may be declared later than the weights.
    const auto anyObject = [&] { return spelledId<Object>(in_.peek().text) ? parseId<Object>(in_) : objectRef(); };
    in_.expect("(");
    BlockQuantization blocks{anyObject()};
    in_.expect(",");
    blocks.zeroPoints = anyObject();
    in_.expect(",");
    blocks.blockSize = in_.number<std::int32_t>();
    if (in_.accept(",")) blocks.axes = in_.numbers<std::int32_t>();
    in_.expect(")");
    return blocks;
  }

  Quantization parseQuantization() {
    Quantization q;
    in_.expect("(");
    in_.itemsUntil(")", [&] {
      const std::string_view key = in_.take(Kind::Word, "a part of the quantisation");
      in_.expect("=");
      if (key == "scale" || key == "min" || key == "max") {
        (key == "scale" ? q.scales : key == "min" ? q.min : q.max) = in_.numbers<float>();
      } else if (key == "zero_point") {
        q.zeroPoints = in_.numbers<std::int64_t>();
      } else if (key == "axis") {
        q.axis = in_.number<std::int32_t>();
      } else if (key == "mx_axis") {
        q.mxAxis = in_.number<std::int32_t>();
      } else if (key == "blocks") {
        q.blocks = parseBlocks();
      } else if (key == "custom") {
        q.custom = in_.bytes();
      } else {
        in_.fail(fmt::format("quantisation has no `{}`", key));
      }
    });
    return q;
  }

  /// A view that names no bag gets one of its own.
  void parseView(View& view) {
    static_cast<TensorSpec&>(view) = parseSpec(in_);
    const bool namesBag = in_.accept("on");
    if (namesBag) view.bag = bagRef();
    view.layout = parseLayout(in_, view.shape).value_or(Layout{});
    if (in_.accept("stand_in")) view.standIn = parseShape(in_);
    if (in_.accept("quant")) view.quantization = std::make_shared<Quantization>(parseQuantization());
    view.extras = sharedUnlessEmpty(parseTensorExtras(in_, view.shape));
    if (namesBag) return;
    Bag bag{view.type, view.count()};
    while (parseBagTrait(bag)) {
    }
    view.bag = editor_.add(std::move(bag));
  }

  ObjectId declareObject(std::string_view word) {
    const ObjectId spelled = spelledId<Object>(word);
    const ObjectId id = fresh(spelled);
    if (!spelled && !namedObjects_.emplace(word, id).second) in_.fail(std::string(word) + " is declared twice");
    Object object;
    object.name = in_.peek().kind == Kind::String || spelled ? optionalName() : std::string(word.substr(1));
    in_.expect(":");
    std::optional<ObjectKind> kind;
    if (in_.accept("feature")) kind = ObjectKind::Feature;
    if (in_.accept("kernel")) kind = ObjectKind::Kernel;
    if (in_.accept("tensor")) kind = ObjectKind::Tensor;
    parseView(object);
    object.kind = kind.value_or(object.rank() == 4 ? ObjectKind::Feature : ObjectKind::Tensor);
    if (in_.accept("from")) object.origins = parseOrigins(in_);
    editor_.addAt(id, std::move(object));
    return id;
  }

  /// An object that may be declared on the spot.
  ObjectId objectOrDeclaration() {
    const bool declares = in_.peek(1).text == ":" || in_.peek(1).kind == Kind::String;
    return declares ? declareObject(in_.take(Kind::Label, "an object's label")) : objectRef();
  }

  template <class Claim>
  void parseArg() {
    if ((std::is_same_v<Claim, Input> ? module_.inputs().size() : module_.outputs().size()) == limits::kArgs)
      in_.fail(fmt::format("a module may have {} inputs, and as many outputs", limits::kArgs));
    if (in_.peek().kind == Kind::Label) {
      const Object& object = module_[objectOrDeclaration()];
      const auto* generic = std::get_if<Layout::Generic>(&object.layout.form);
      in_.allowance().spend(kEntityBytes + object.name.size() + (generic ? generic->runs.size() * sizeof(Run) : 0));
      editor_.add(Claim{{object}});
      return;
    }
    const Id<Claim> id = fresh(parseId<Claim>(in_));
    Claim arg;
    arg.name = optionalName();
    in_.expect(":");
    parseView(arg);
    if (in_.peek().text == "name_offset")
      arg.offsets = {parseOffset(in_, "name_offset"), parseOffset(in_, "dims_offset")};
    editor_.addAt(id, std::move(arg));
  }

  void parseBlock(bool free) {
    const BlockId id = fresh(spelledId<Block>(in_.peek().text) ? parseId<Block>(in_) : BlockId{});
    editor_.addAt(id, in_.accept("backend") ? Block{inParentheses(in_, parseBackend)} : Block{});
    if (!free) blocks_.push_back(id);
    in_.expect("{");
    while (!in_.accept("}")) {
      if (in_.accept("fused")) {
        parseFusedGroup(id);
      } else {
        editor_.append(id, parseInstr());
      }
    }
  }

  void parseFusedGroup(BlockId block) {
    in_.expect("{");
    std::vector<InstrId> members;
    while (!in_.accept("}")) editor_.append(block, members.emplace_back(parseInstr()));
    for (const InstrId member : members) editor_.update(member, [&](Instr& instr) { instr.group = members.back(); });
  }

  Operand parseOperand(const OperandRole* role, int depth) {
    if (in_.accept("_")) return {};
    if (in_.accept("kernel")) return {.use = objectRef(true)};
    if (in_.peek().kind != Kind::Label) return {parseOp(depth + 1)};
    const Operand direct{.use = objectRef()};
    return role && role->kernel ? direct : Operand{editor_.add(Op{OpKind::Load, {}, {direct}})};
  }

  OpId parseOp(int depth) {
    const std::optional<OpKind> kind = opKindNamed(in_.peek().text);
    if (!kind) in_.expected("an operator's name");
    if (depth >= limits::kTreeDepth - 1) in_.fail(fmt::format("a tree may be {} deep", limits::kTreeDepth));
    in_.take(Kind::Word, "");
    Op op{*kind, parseAttributes(in_, *kind)};
    in_.expect("(");
    in_.itemsUntil(")",
                   [&] { op.operands.push_back(parseOperand(infoOf(*kind).inputRole(op.operands.size()), depth)); });
    if (in_.accept("with")) {
      in_.expect("(");
      in_.itemsUntil(")", [&] { op.intermediates.push_back(objectRef()); });
    }
    return editor_.add(std::move(op));
  }

  Shuffle parseShuffle() {
    Shuffle shuffle;
    shuffle.into = bagRef();
    in_.expect("<~");
    shuffle.from = bagRef();
    in_.expect("{");
    in_.itemsUntil("}", [&] {
      Shuffle::Move& move = shuffle.moves.emplace_back(Shuffle::Move{parseShape(in_)});
      for (const auto& [mark, layout] : {std::pair{":", &move.into}, std::pair{"<-", &move.from}}) {
        in_.expect(mark);
        const std::optional<Layout> parsed = parseLayout(in_, move.extents);
        if (!parsed) in_.expected("a layout");
        *layout = *parsed;
      }
    });
    return shuffle;
  }

  Eval parseEval(std::vector<ObjectId> results) {
    in_.expect("=");
    Eval eval{parseOp(0), std::move(results)};
    if (in_.accept("updates")) {
      in_.expect("(");
      in_.itemsUntil(")", [&] { eval.updates.push_back(bagRef()); });
    }
    if (in_.accept("version")) eval.version = parseNumberArgument(in_);
    if (in_.accept("debug")) eval.debugIndex = parseNumberArgument(in_);
    eval.extras = sharedUnlessEmpty(parseOperatorExtras(in_));
    return eval;
  }

  InstrId parseInstr() {
    InstrId id;
    if (spelledId<Instr>(in_.peek().text)) {
      id = parseId<Instr>(in_);
      in_.expect(":");
    }
    id = fresh(id);

    Instr instr;
    if (in_.peek(1).text == "<~") {
      instr.body = parseShuffle();
    } else {
      std::vector<ObjectId> results;
      if (in_.peek().kind != Kind::Label && in_.peek().text != "_" && in_.peek().text != "=")
        in_.expected("a statement");
      while (in_.peek().text != "=" && (results.empty() || in_.accept(","))) results.push_back(objectOrDeclaration());
      if (results.size() == 1 && in_.accept("<-")) {
        instr.body = Copy{objectRef(), results[0]};
      } else {
        instr.body = parseEval(std::move(results));
      }
    }
    if (in_.accept("from")) instr.origins = parseOrigins(in_);
    if (in_.accept("backend")) instr.backend = inParentheses(in_, parseBackend);
    instr.plainKernel = in_.accept("plain");
    if (in_.accept("because")) instr.fallbackReason = in_.string();
    while (in_.accept("packed")) {
      PackedOperand& operand = instr.packed.emplace_back(PackedOperand{in_.string(), in_.bytes()});
      in_.expect("replaces");
      operand.replaces = in_.numbers<std::int32_t>();
      operand.dataOffset = parseOffset(in_, "data_offset");
    }
    editor_.addAt(id, std::move(instr));

    // An operator written as a file lists it gets its BiasAdd and its Updates.
    const std::optional<Operation> operation = matchOperation(module_, id);
    if (operation && std::get<Eval>(module_[id].body).updates.empty()) editor_.setOperation(id, *operation);
    return id;
  }

  TokenStream& in_;
  Editor& editor_;
  const Module& module_;
  std::vector<BlockId> blocks_;
  std::unordered_map<std::string_view, ObjectId> namedObjects_;
};

template <class Claim>
std::vector<Signature::Entry<Claim>> parseEntries(TokenStream& in) {
  std::vector<Signature::Entry<Claim>> entries;
  in.expect("(");
  in.itemsUntil(")", [&] { entries.push_back({in.string(), parseId<Claim>(in)}); });
  return entries;
}

Signature parseSignature(TokenStream& in) {
  Signature signature{in.string()};
  in.expect("module");
  signature.module = {in.number<std::uint32_t>()};
  signature.inputs = parseEntries<Input>(in);
  in.expect("->");
  signature.outputs = parseEntries<Output>(in);
  return signature;
}

}  // namespace

Model parseModel(std::string_view text) {
  TokenStream in(text);
  if (in.accept("coco")) {
    const auto version = in.number<std::int32_t>();
    if (version != kTextFormVersion)
      unsupported("the text form is version {}, but PassLens reads {}", version, kTextFormVersion);
  }

  const std::size_t moduleCount = in.countStatements("module");
  ModelBuilder builder(moduleCount);
  ModelInfo& info = builder.info();
  info.fileBytes = text.size();
  ModelExtras extras;
  for (ModuleId next{0}; in.peek().kind != Kind::End;) {
    if (in.accept("description")) {
      info.description = in.string();
    } else if (in.accept("signature")) {
      info.signatures.push_back(parseSignature(in));
    } else if (in.accept("metadata")) {
      info.metadata.push_back({in.string(), in.bytes()});
    } else if (in.accept("archive")) {
      info.archive = in.bytes();
    } else if (!parseModelExtra(in, extras)) {
      in.expect("module");
      if (next.value >= moduleCount || (in.peek().kind == Kind::Number && in.number<std::uint32_t>() != next.value)) {
        in.fail("modules are numbered in order, from 0");
      }
      Editor editor = builder.edit(next);
      ModuleParser(in, editor).parse();
      ++next.value;
    }
  }
  info.extras = std::make_shared<ModelExtras>(std::move(extras));
  return std::move(builder).finish();
}

}  // namespace passlens
