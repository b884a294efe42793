#include "engine/sequence/LanguageModel.h"

#include <algorithm>

#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/executor/CarriedState.h"

namespace passlens::engine {
namespace {

std::optional<std::size_t> positionOfPort(std::span<const std::string> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

TokenSignature tokenSignatureOf(const Model& model, const Signature& signature) {
  const Module& module = model[signature.module];
  const runtime::PortNames names = runtime::portNamesOf(model, signature.module);
  const auto needed = [&](std::string_view name) {
    const std::optional<std::size_t> position = positionOfPort(names.inputs, name);
    require(position.has_value(), "its signature {} has no input {}", quote(signature.key), quote(name));
    return *position;
  };
  TokenSignature found{.entry = signature.module,
                       .tokens = needed("tokens"),
                       .positions = needed("input_pos"),
                       .mask = positionOfPort(names.inputs, "mask"),
                       .logits = positionOfPort(names.outputs, "logits")};
  found.length = module[module.inputs()[found.tokens]].count();

  const std::vector<runtime::CarriedPort> carried = runtime::carriedPortsOf(model, signature.module);
  for (std::size_t position = 0; position < names.inputs.size(); ++position) {
    const Input& input = module[module.inputs()[position]];
    const auto expect = [&](bool holds, std::string_view what) {
      require(holds, "the input {} of its signature {} is {}, where {} is expected", quote(names.inputs[position]),
              quote(signature.key), specText(input), what);
    };
    expect(input.count() > 0, "a fixed shape");
    if (position == found.tokens || position == found.positions) {
      expect((input.type == ElementType::Int32 || input.type == ElementType::Int64) && input.rank() > 0 &&
                 input.count() == found.length && input.shape.back() == found.length,
             "one row with an i32 or i64 for each token");
    } else if (position == found.mask) {
      expect((isFloat(input.type) || input.type == ElementType::Bool) && input.rank() > 0 &&
                 input.count() == found.length * input.shape.back(),
             "a row of floats or bools for each token");
    } else {
      require(std::ranges::count(carried, std::optional(position), &runtime::CarriedPort::input) > 0,
              "the input {} of its signature {} is none of tokens, input_pos and mask, and no output has its name",
              quote(names.inputs[position]), quote(signature.key));
    }
  }
  return found;
}

/// The extent of the axis along which a cache is written to, or else its longest.
std::int64_t capacityOfCache(const Module& module, const Output& cache) {
  for (const InstrId writer : updaters(module, cache.bag)) {
    const std::optional<Operation> operation = matchOperation(module, writer);
    if (!operation || operation->kind != OpKind::DynamicUpdateSlice) continue;
    const Shape& whole = module[operation->input(0)].shape;
    const auto axis = std::ranges::mismatch(whole, module[operation->input(1)].shape).in1;
    if (axis != whole.end()) return *axis;
  }
  return cache.shape.empty() ? 0 : std::ranges::max(cache.shape);
}

void findCaches(const Model& model, LanguageModel& parts) {
  const Module& module = model[parts.decode.entry];
  std::vector<std::int64_t> capacities;
  for (const runtime::CarriedPort& port : runtime::carriedPortsOf(model, module.id())) {
    if (port.input && port.output)
      capacities.push_back(capacityOfCache(module, module[module.outputs()[*port.output]]));
  }
  require(!capacities.empty(), "its signature \"decode\" has no cache, which is an input and an output of one name");
  parts.context =
      parts.decode.mask ? module[module.inputs()[*parts.decode.mask]].shape.back() : std::ranges::max(capacities);
  parts.allowsPadding = std::ranges::count(capacities, parts.context) == std::ssize(capacities);
}

}  // namespace

LanguageModel languageModelOf(const Model& model) try {
  const std::vector<Signature>& signatures = model.info().signatures;
  const auto decode = std::ranges::find(signatures, "decode", &Signature::key);
  require(decode != signatures.end(), "it has no signature \"decode\"");
  LanguageModel parts{tokenSignatureOf(model, *decode)};
  require(parts.decode.length == 1, "its signature \"decode\" takes {} tokens at once, not one", parts.decode.length);
  require(parts.decode.logits.has_value(), "its signature \"decode\" has no output \"logits\"");
  const Module& module = model[decode->module];
  parts.vocabulary = module[module.outputs()[*parts.decode.logits]].count();
  require(parts.vocabulary > 0, "its logits have no fixed shape");
  findCaches(model, parts);

  for (const Signature& signature : signatures) {
    // Others, such as prefill_128_pixel, take more than tokens.
    const bool isPrefill =
        signature.key.starts_with("prefill") &&
        signature.key.find_first_not_of("_0123456789", std::size("prefill") - 1) == std::string::npos;
    if (isPrefill) parts.prefills.push_back(tokenSignatureOf(model, signature));
  }
  std::ranges::stable_sort(parts.prefills, {}, &TokenSignature::length);
  return parts;
} catch (const InvalidInput&) {
  rethrowWithContext("tokens are only for a language model as litert-torch exports it");
}

}  // namespace passlens::engine
