#include "engine/target/MicroSetup.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

/// The line that adds an operator to the resolver.
std::string resolverCallFor(const Operation& operation) {
  static const std::map<std::string_view, std::string_view> kIrregular{
      {"BATCH_MATMUL", "BatchMatMul"},
      {"CUMSUM", "CumSum"},
      {"PADV2", "PadV2"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"},
      {"TFLite_Detection_PostProcess", "DetectionPostprocess"},
      {"CIRCULAR_BUFFER", "CircularBuffer"},
      {"ethos-u", "EthosU"}};
  const OperatorInfo& info = infoOf(operation.kind);
  const std::string_view name =
      operation.kind == OpKind::Custom ? operation.attributes.text("custom_code") : info.fileName;
  if (kIrregular.contains(name)) return fmt::format("resolver.Add{}();", kIrregular.at(name));
  const auto isLetter = [](unsigned char letter) { return std::isalpha(letter) != 0; };
  if (name.starts_with("Signal") && std::ranges::all_of(name, isLetter))
    return fmt::format("resolver.Add{}();", name.substr(6));
  // The names of built-in operators have no small letters.
  if (operation.kind == OpKind::Custom ||
      std::ranges::any_of(name, [](unsigned char letter) { return std::islower(letter); }))
    return fmt::format("// resolver.AddCustom({}, &your_registration);", quote(name));

  std::string method;
  for (const std::string_view word : split(name, "_")) {
    for (std::size_t i = 0; i < word.size(); ++i)
      method += i == 0 || std::isdigit(word[0]) ? word[i] : static_cast<char>(std::tolower(word[i]));
  }
  return fmt::format("resolver.Add{}();", method);
}

}  // namespace

std::string opResolverFor(const Model& shipped) {
  std::set<std::string> calls;
  for (const Module& module : shipped.modules()) {
    for (const InstrId instr : module.program()) calls.insert(resolverCallFor(matchOperation(module, instr).value()));
  }
  std::string text =
      fmt::format("static tflite::MicroMutableOpResolver<{}> resolver;\n", std::max<std::size_t>(calls.size(), 1));
  for (const std::string& call : calls) text += call + '\n';
  return text;
}

std::optional<PeakTensors> peakTensorsOf(const Module& module) {
  const std::vector<InstrId> program = module.program();
  if (program.empty()) return std::nullopt;
  std::map<ObjectId, std::pair<std::size_t, std::size_t>> lifetimes;
  for (std::size_t step = 0; step < program.size(); ++step) {
    for (const std::vector<ObjectId>& objects :
         {objectsRead(module, program[step]), objectsWritten(module, program[step])}) {
      for (const ObjectId id : objects) {
        const BagId bag = module[id].bag;
        if (module[bag].role != BagRole::Temporary) continue;
        lifetimes.try_emplace(id, isInput(module, bag) ? 0 : step, 0).first->second.second =
            isOutput(module, bag) ? program.size() - 1 : step;
      }
    }
  }
  const auto sizeOf = [&](ObjectId id) {
    return byteSize(module[id].type, elementCount(module[id].nominalShape())).value_or(0);
  };
  std::vector<std::int64_t> live(program.size() + 1);
  for (const auto& [id, lifetime] : lifetimes) {
    live[lifetime.first] += sizeOf(id);
    live[lifetime.second + 1] -= sizeOf(id);
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  const std::size_t step = std::max_element(live.begin(), live.end() - 1) - live.begin();

  PeakTensors peak{{module.id(), program[step]}};
  for (const auto& [id, lifetime] : lifetimes) {
    if (lifetime.first <= step && step <= lifetime.second)
      peak.objects.emplace_back(Location{module.id(), id}, sizeOf(id));
  }
  std::ranges::stable_sort(peak.objects, std::greater(), [](const auto& entry) { return entry.second; });
  return peak;
}

}  // namespace passlens::engine
