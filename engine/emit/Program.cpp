#include "engine/emit/Program.h"

#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "engine/emit/Calls.h"
#include "engine/timeline/Timeline.h"

namespace passlens::engine::emitter {
namespace {

/// The indices of a 32-bit processor reach no further.
constexpr std::int64_t kMostBytes = INT32_MAX;

class ProgramWriter {
public:
  ProgramWriter(Model lowered, ModuleId entry, const std::stop_token& stop)
      : program_{std::move(lowered), entry},
        module_(program_.lowered[entry]),
        instrs_(module_.program()),
        stop_(stop) {}

  Program write() && {
    listStorages();
    const Needs needs = learnNeeds();
    if (!program_.refusals.empty()) return std::move(program_);
    for (const Storage& storage : needs.storages) {
      if (storage.bytes > kMostBytes) unsupported("a tensor takes {}, and the limit is 2 GiB", sizeText(storage.bytes));
    }
    plan_ = planArena(needs, stop_);
    if (plan_.bytes > kMostBytes) unsupported("its arena would take {}, and the limit is 2 GiB", sizeText(plan_.bytes));
    listing_.plan = &plan_;
    program_.arenaBytes = std::max(plan_.bytes, kArenaAlignment);
    writeReset();
    writeRun();
    for (const InputId id : module_.inputs()) program_.inputs.push_back(portOf(module_[id]));
    for (const OutputId id : module_.outputs()) program_.outputs.push_back(portOf(module_[id]));
    program_.headers = std::move(listing_.headers);
    program_.definitions = std::move(listing_.definitions);
    return std::move(program_);
  }

private:
  Program::Port portOf(const Arg& arg) const { return {arg, plan_.offsets[arg.bag.value]}; }

  void listStorages() {
    listing_.storages.resize(module_.idLimit<Bag>());
    for (const BagId id : module_.all<Bag>()) {
      const Bag& bag = module_[id];
      if (bag.isConstant()) continue;
      const bool isState = bag.role == BagRole::Variable && !isInput(module_, id);
      listing_.storages[id.value] = {static_cast<std::int64_t>(bag.bytes().value_or(0)),
                                     isState ? Storage::Role::State : Storage::Role::Temporary, isInput(module_, id),
                                     isOutput(module_, id)};
    }
  }

  template <class Work>
  void noteRefusal(EntityRef entity, const Work& work) try {
    work();
  } catch (const Unsupported& error) {
    program_.refusals.push_back({Severity::Error, {module_.id(), entity}, error.what()});
  } catch (const InvalidInput&) {
    rethrowWithContext(describe(module_, entity));
  }

  void checkPort(const Arg& arg) const {
    cppType(arg.type);
    if (!arg.isStatic()) unsupported("its shape is known only at run time");
    if (module_[arg.bag].isConstant() || !coversBag(module_, arg)) unsupported("it is a constant or a view");
    if (arg.isPerChannel()) unsupported("it has a scale for each channel");
  }

  Needs learnNeeds() {
    Needs needs;
    for (const InstrId instr : instrs_) {
      throwIfStopped(stop_);
      CallWriter writer(module_, instr, listing_);
      noteRefusal(instr, [&] {
        writeInstr(writer);
        if (writer.call.kind == OpKind::CallOnce) learnFirstValues(writer.call);
      });
      needs.calls.push_back(std::move(writer.needs));
    }
    for (const InputId id : module_.inputs()) noteRefusal(id, [&] { checkPort(module_[id]); });
    for (const OutputId id : module_.outputs()) noteRefusal(id, [&] { checkPort(module_[id]); });
    if (needs.calls.empty()) needs.calls.emplace_back();
    needs.storages = listing_.storages;
    return needs;
  }

  void learnFirstValues(const OpCall& callOnce) {
    const Module& initialiser = program_.lowered[calledModules(callOnce.attributes).at(0)];
    for (const InstrId instr : initialiser.program()) {
      const Operation operation = matchOperation(initialiser, instr).value_or(Operation());
      if (operation.kind == OpKind::VarHandle) continue;
      const ObjectId value = operation.input(1);
      if (operation.kind != OpKind::AssignVariable || !isConstant(initialiser, value) ||
          !coversBag(initialiser, initialiser[value]))
        unsupported("it does more than give variables constant values");
      firstValues_[variableNameOf(initialiser, operation.input(0))] = &initialiser[initialiser[value].bag];
    }
  }

  void add(std::string_view text) {
    program_.body += text;
    lineCount_ += std::ranges::count(text, '\n');
  }

  void writeReset() {
    add("void reset([[maybe_unused]] void* arena) {\n");
    std::map<std::size_t, const Bag*> values;
    for (const auto& [name, value] : firstValues_) {
      if (listing_.namedStorages.contains(name)) values[listing_.namedStorages[name]] = value;
    }
    for (std::size_t index = 0; index < listing_.storages.size(); ++index) {
      const Storage& storage = listing_.storages[index];
      if (storage.role != Storage::Role::State) continue;
      program_.stateBytes += storage.bytes;
      const std::string place = fmt::format("at<char>(arena, {})", plan_.offsets[index]);
      if (values.contains(index)) {
        if (std::ssize(values[index]->data) != storage.bytes) unsupported("a variable changes its size");
        add(fmt::format("  std::memcpy({}, data<char>({}), {});\n", place, values[index]->dataOffset.value(),
                        storage.bytes));
        continue;
      }
      const BagId bag{static_cast<std::uint32_t>(index)};
      const Object* object = module_.find(bag) ? firstObject(module_, bag) : nullptr;
      add(fmt::format("  std::memset({}, {}, {});\n", place,
                      object && object->type == ElementType::Int8 ? object->zeroPoint() : 0, storage.bytes));
    }
    add("}\n\n");
  }

  std::string commentOn(const CallWriter& writer) const {
    const InstrId instr = writer.instr;
    std::string text = fmt::format("// {}: {}", label(instr), stringLiteral(instrName(module_, instr)).substr(1));
    text.pop_back();
    if (!module_[instr].origins.empty()) text += fmt::format(" #{}", module_[instr].origins.front());
    if (!writer.call.outputs.empty())
      text += fmt::format(" -> {} {}", specText(writer.call.output()), stringLiteral(shortName(module_, instr)));
    return text + (writer.statements.empty() ? ", which needs no code" : ".");
  }

  /// With a member's position, it is one turn of a segment.
  void writeCall(std::size_t index, const Segment& segment, std::optional<std::size_t> member) {
    const InstrId instr = instrs_[index];
    const std::string row = member ? fmt::format("row[{}]", *member) : "";
    CallWriter writer(module_, instr, listing_, &segment, row);
    writeInstr(writer);
    const std::size_t first = lineCount_;
    const std::size_t indent = member ? 6 : 2;
    add(std::string(indent, ' ') + commentOn(writer) + "\n");
    if (member) add(fmt::format("      if (turn >> {} & 1) {{\n", *member));
    for (const std::string& statement : writer.statements) add(wrapped(statement, indent + (member ? 2 : 0)));
    if (member) add(fmt::format("        ++{};\n      }}\n", row));
    program_.lines[instr] = {first, lineCount_ - first};
  }

  void writeStrips(const Segment& segment) {
    CallWriter definer(module_, instrs_[segment.first], listing_);
    const std::string type = segment.count <= 8    ? "std::uint8_t"
                             : segment.count <= 16 ? "std::uint16_t"
                                                   : "std::uint32_t";
    add(fmt::format("  // The next {} instructions take turns to compute a row, so only a few rows lie between them.\n",
                    segment.count));
    add(fmt::format("  {{\n    loops::Index row[{}] = {{}};\n    for (const std::uint32_t turn : {}) {{\n",
                    segment.count, definer.defineTable(type, segment.turns)));
    for (std::size_t member = 0; member < segment.count; ++member) writeCall(segment.first + member, segment, member);
    add("    }\n  }\n");
    program_.instrsInStrips += segment.count;
  }

  void writeRun() {
    add("bool run([[maybe_unused]] void* arena) {\n");
    BlockId phase;
    for (const Segment& segment : instrs_.empty() ? std::span<Segment>() : std::span(plan_.segments)) {
      throwIfStopped(stop_);
      if (const BlockId block = module_.position(instrs_[segment.first])->block; std::exchange(phase, block) != block)
        add(fmt::format("  // Phase {}.\n", label(block)));
      add("\n");
      if (segment.overlap) add("  // Here a result overwrites an operand, as that is used up.\n");
      segment.count > 1 ? writeStrips(segment) : writeCall(segment.first, segment, std::nullopt);
    }
    add("  return true;\n}\n");
  }

  Program program_;
  const Module& module_;
  std::vector<InstrId> instrs_;
  const std::stop_token& stop_;
  Listing listing_;
  ArenaPlan plan_;
  std::map<std::string, const Bag*> firstValues_;  ///< Of resource variables.
  std::size_t lineCount_ = 0;
};

}  // namespace

Program writeProgram(const Model& stage, passes::PipelineOptions options, const std::stop_token& stop) {
  if (options.entry.value >= stage.modules().size())
    unsupported("the model has no subgraph, so there is nothing to emit");
  options.backend = runtime::referenceBackend();
  options.lowering = {};
  const Timeline timeline =
      runPipeline(passes::withoutLowering(stage), "lower", options, Verification::FirstAndLast, stop);
  return ProgramWriter(timeline.result(), options.entry, stop).write();
}

std::string summaryOf(const Program& program) {
  return fmt::format(
      "The arena takes {} bytes, with the inputs, the outputs and {} bytes of state. {} of {} run in strips.",
      program.arenaBytes, program.stateBytes, program.instrsInStrips, counted(program.lines.size(), "instruction"));
}

void throwIfRefused(const Program& program) {
  if (program.refusals.empty()) return;
  const Module& module = program.lowered[program.entry];
  std::map<std::pair<std::string, std::string>, std::vector<EntityRef>> kinds;
  for (const Diagnostic& refusal : program.refusals) {
    const InstrId instr = refusal.where.entity.as<Instr>();
    kinds[{instr ? instrName(module, instr) : "", refusal.message}].push_back(refusal.where.entity);
  }
  std::string text = "the model cannot be emitted as C++:";
  for (const auto& [kind, entities] : kinds) {
    text += fmt::format("\n  {}{}: {}", describe(module, entities.front()),
                        entities.size() > 1 ? fmt::format(" and {} more", entities.size() - 1) : "", kind.second);
  }
  throw Unsupported(text);
}

}  // namespace passlens::engine::emitter
