// Gives inputs or outputs another type. A conversion at the edge goes, changes or comes; the rest stays as it is.
#include <algorithm>
#include <cmath>

#include "core/formats/ModelNotes.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/TensorNotes.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kTypeParameters[] = {
    {"type", PassParameter::Type::Text, "", "float32, int8, uint8 or int16; or int32 or int64 for plain integers."},
    {"name", PassParameter::Type::Text, "", "Which one. Without it, all that hold that kind of number."},
    {"range", PassParameter::Type::Text, "", "LOW,HIGH: the real values that the integers span."},
    kSignatureParameter};

struct RealRange {
  double low;
  double high;
};

ElementType parseType(std::string_view name) {
  using enum ElementType;
  constexpr std::pair<std::string_view, ElementType> kTypes[] = {
      {"float32", Float32}, {"float", Float32}, {"int8", Int8},  {"uint8", UInt8},
      {"int16", Int16},     {"int32", Int32},   {"int64", Int64}};
  for (const auto& [word, type] : kTypes) {
    if (name == word || name == nameOf(type)) return type;
  }
  invalid("{} is none of float32, int8, uint8, int16, int32 and int64", quote(name));
}

std::optional<RealRange> parseRange(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const std::vector<std::string_view> ends = split(text, ", ");
  const auto end = [&](std::size_t i) { return ends.size() == 2 ? wholeNumber<float>(ends[i]).value_or(NAN) : NAN; };
  require(std::isnormal(end(1) - end(0)) && end(0) < end(1), "{} is no range; write it as -1,1", quote(text));
  return RealRange{end(0), end(1)};
}

bool isForIndices(ElementType type) { return type == ElementType::Int32 || type == ElementType::Int64; }
bool holdsReals(const TensorSpec& spec) { return spec.type == ElementType::Float32 || spec.isQuantized(); }

RealRange realRangeOf(const TensorSpec& quantized) {
  const auto real = [&](std::int64_t stored) { return double{quantized.scale()} * (stored - quantized.zeroPoint()); };
  return {real(rangeOf(quantized.type).min), real(rangeOf(quantized.type).max)};
}

/// Zero is always one of the values, and int16 is symmetric, as LiteRT requires.
std::shared_ptr<const Quantization> quantizationFor(ElementType type, RealRange range) {
  const auto [least, most] = rangeOf(type);
  const double low = std::min(range.low, 0.0);
  const double high = std::max(range.high, 0.0);
  if (type == ElementType::Int16)
    return std::make_shared<Quantization>(Quantization{{static_cast<float>(std::max(-low, high) / most)}, {0}});
  const double scale = (high - low) / (most - least);
  return std::make_shared<Quantization>(
      Quantization{{static_cast<float>(scale)}, {least + std::llround(-low / scale)}});
}

/// What the pixels of a picture become, if the metadata says how they are normalised.
std::optional<RealRange> rangeOfPixels(const Model& model, const Module& module, InputId input) {
  const std::size_t position = std::ranges::find(module.inputs(), input) - module.inputs().begin();
  const std::optional<Normalisation> pixels =
      module.id().value == 0 ? embeddedNormalisation(model, position) : std::nullopt;
  if (!pixels || !(std::ranges::min(pixels->deviation) > 0)) return std::nullopt;
  const double deviation = std::ranges::min(pixels->deviation);
  return RealRange{-std::ranges::max(pixels->mean) / deviation, (255 - std::ranges::min(pixels->mean)) / deviation};
}

/// The pixels of a picture span the whole range of an 8-bit input. A float input has no range, so the metadata has to
/// say what they become. Returns what it has noted, if anything.
std::string noteRangeOfPixels(Draft& draft, InputId input, const TensorSpec& before) {
  const Module& module = draft.module();
  const auto isDepth = [](std::int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
  const std::size_t rank = before.shape.size();
  // Three axes that begin with a batch of 1 are more often a sequence.
  const bool isPicture =
      rank == 4 ? isDepth(before.shape[3]) || isDepth(before.shape[1])
                : rank == 3 && before.shape[0] > 1 && (isDepth(before.shape[2]) || isDepth(before.shape[0]));
  if (!isPicture || module.id().value != 0 || !isFloat(module[input].type) || !isInteger(before.type) ||
      bitsOf(before.type) != 8 || rangeOfPixels(draft.model(), module, input)) {
    return {};
  }
  const double scale = before.isQuantized() ? before.scale() : 1;
  if (!(scale > 0)) return {};
  const auto mean = static_cast<float>((before.isQuantized() ? before.zeroPoint() : 0) - rangeOf(before.type).min);
  const auto deviation = static_cast<float>(1 / scale);
  Change change = draft.begin();
  change.setMetadata(withNormalisationNoted(draft.model().info().metadata, module, input, mean, deviation));
  change.commit();
  return fmt::format(", and the metadata says that it takes (pixel - {:g}) / {:g}", mean, deviation);
}

OpKind conversionBetween(const TensorSpec& from, const TensorSpec& to) {
  return to.isQuantized() ? OpKind::Quantize : from.isQuantized() ? OpKind::Dequantize : OpKind::Cast;
}

template <class Claim>
class SetType final : public EditPass {
public:
  SetType()
      : EditPass(kIsInput<Claim> ? "set-input-type" : "set-output-type",
                 kIsInput<Claim> ? "Makes inputs integer or float." : "Makes outputs integer or float.",
                 kTypeParameters) {}

  std::string apply(Draft& draft) const override {
    draft.requireOwnInterface();
    const Module& module = draft.module();
    const ElementType type = parseType(draft.required("type"));
    const std::optional<RealRange> range = parseRange(draft.argument("range"));
    require(!range || (isInteger(type) && !isForIndices(type)), "only int8, uint8 and int16 take a range");

    std::vector<Id<Claim>> claims = claimsOf<Claim>(module.outline());
    if (!draft.argument("name").empty()) claims = {draft.claim<Claim>(draft.argument("name"))};
    if (claims.size() > 1) {
      std::erase_if(claims, [&](Id<Claim> id) {
        return isForIndices(type) ? !isForIndices(module[id].type) : !holdsReals(module[id]);
      });
    }
    std::vector<std::string> changes;
    for (const Id<Claim> claim : claims) {
      if (module[claim].type == type && !range) continue;
      const std::string name = quote(callersName(draft.model(), module.id(), claim));
      const TensorSpec before = module[claim];
      try {
        retype(draft, claim, type, range);
      } catch (const InvalidInput&) {
        rethrowWithContext(fmt::format("the {} {}", kClaimWord<Claim>, name));
      }
      changes.push_back(fmt::format("{} is now {}{}", name, nameOf(type), valuesText(before, module[claim])));
      if constexpr (kIsInput<Claim>) changes.back() += noteRangeOfPixels(draft, claim, before);
    }
    return changes.empty() ? fmt::format("no {} has to change to be {}", kClaimWord<Claim>, nameOf(type))
                           : join(changes, "; ");
  }

private:
  static std::string valuesText(const TensorSpec& before, const TensorSpec& after) {
    if (after.isQuantized())
      return fmt::format(" with scale {:.6g} and zero point {}", after.scale(), after.zeroPoint());
    if (!before.isQuantized()) return {};
    return fmt::format(", from {:.4g} to {:.4g}", realRangeOf(before).low, realRangeOf(before).high);
  }

  /// The conversion that is all that reads an input or writes an output, and the tensor on its far side.
  static std::pair<InstrId, ObjectId> conversionAt(const Module& module, ObjectId edge) {
    const std::optional<Producer> found = kIsInput<Claim>                        ? soleReader(module, edge)
                                          : hasReaders(module, module[edge].bag) ? std::nullopt
                                                                                 : producerOf(module, edge);
    if (!found) return {};
    const ObjectId from = found->operation.input(0);
    const ObjectId to = found->operation.outputs[0];
    if (!from || found->operation.kind != conversionBetween(module[from], module[to])) return {};
    return {found->instr, kIsInput<Claim> ? to : from};
  }

  static void retype(Draft& draft, Id<Claim> claim, ElementType type, std::optional<RealRange> range) {
    const Module& module = draft.module();
    const ObjectId edge = objectOf(module, claim);
    const TensorSpec old = module[edge];
    require(old.type == ElementType::Float32 || old.type == ElementType::Bool ||
                (isInteger(old.type) && !old.isPerChannel()),
            "it is {}, which no operator converts", specText(old));
    require(!old.isQuantized() || !isForIndices(type), "it is quantised, and {} is for plain integers", nameOf(type));
    const auto [conversion, inner] = conversionAt(module, edge);
    TensorSpec wanted{type, old.shape, nullptr, old.ranked};

    Change change = draft.begin();
    if (inner && module[inner].type == type && !range) {
      wanted.quantization = module[inner].quantization;
      setSpec(change, edge, wanted);
      if (kIsInput<Claim> || !obstacleToSkipping(module, inner, edge)) {
        skip(change, conversion, kIsInput<Claim> ? edge : inner, kIsInput<Claim> ? inner : edge);
        return change.commit();
      }
      setSpec(change, edge, old);
    }
    if (holdsReals(old) && isInteger(type) && !isForIndices(type)) {
      if (!range && old.isQuantized()) range = realRangeOf(old);
      if (!range && inner && module[inner].isQuantized()) range = realRangeOf(module[inner]);
      if constexpr (kIsInput<Claim>) range = range ? range : rangeOfPixels(draft.model(), module, claim);
      require(range.has_value(), "the model does not say which real values it takes; give their range, such as -1,1");
      wanted.quantization = quantizationFor(type, *range);
    } else {
      require(!range, "it holds plain integers, which have no range");
    }

    const auto conversionFor = [&](const TensorSpec& within) {
      return kIsInput<Claim> ? conversionBetween(wanted, within) : conversionBetween(within, wanted);
    };
    if (inner && holdsReals(module[inner]) && (wanted.isQuantized() || module[inner].isQuantized()) &&
        holdsReals(wanted)) {
      Operation changed = operationOf(conversionFor(module[inner]), {kIsInput<Claim> ? edge : inner});
      changed.outputs = {kIsInput<Claim> ? inner : edge};
      change.setOperation(conversion, changed);
    } else {
      (kIsInput<Claim> ? insertAfterInput : insertBeforeOutput)(change, edge, operationOf(conversionFor(old), {}));
    }
    setSpec(change, edge, wanted);
    change.commit();
  }
};

}  // namespace

const Pass& setInputType() { return instanceOf<SetType<Input>>(); }
const Pass& setOutputType() { return instanceOf<SetType<Output>>(); }

}  // namespace passlens::passes
