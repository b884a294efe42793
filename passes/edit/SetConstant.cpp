// Gives a constant other values. Its type and its scales stay, since the operators that read it rely on them.
#include <algorithm>
#include <cmath>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/ParseParts.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kConstantParameters[] = {
    {"tensor", PassParameter::Type::Text, "", "Its name, or %7."},
    {"file", PassParameter::Type::Text, "", "A .npy file. Floats are real values, and integers are stored ones."},
    {"values", PassParameter::Type::Text, "", "In place of a file, stored values: [1,2,3], or [0,...] for all."},
    kSignatureParameter};

Shape withoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Throws InvalidInput for a value that the type cannot hold.
Tensor storedAs(const TensorSpec& old, const Tensor& array) {
  TensorSpec spec = old;
  if (withoutOnes(array.shape) != withoutOnes(old.shape)) spec.shape = array.shape;
  require(!old.isPerChannel() || spec.shape == old.shape, "it is {}, and the scales are for {}", specText(array),
          specText(old));
  if (array.type == old.type) return {spec, Bytes::copyOf(array.data.text())};
  require(isNumeric(array.type) && isNumeric(old.type), "it is {}, and the constant is {}", specText(array),
          specText(old));

  const TensorSpec meant = isFloat(array.type) ? spec : TensorSpec{spec.type, spec.shape};
  const std::vector<double> values = realValues(array);
  const Tensor stored = fromRealValues(meant, values);
  const ElementReader kept(stored);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const double rounding = meant.isQuantized() ? meant.scale(kept.channelOf(i)) : 0;
    const bool fits = isFloat(old.type) ? std::isfinite(kept[i]) || !std::isfinite(values[i])
                                        : std::abs(kept[i] - values[i]) <= rounding;
    if (!fits) {
      invalid("element {} is {:.6g}, and the nearest that {}{} can hold is {:.6g}", i, values[i], nameOf(old.type),
              meant.isQuantized() ? " with the constant's scales" : "", kept[i]);
    }
  }
  return {spec, stored.data};
}

Tensor readValues(const Draft& draft, const TensorSpec& old) {
  const std::string_view file = draft.argument("file");
  require(file.empty() != draft.argument("values").empty(), "it needs either the argument file or values");
  if (file.empty()) {
    TokenStream in(draft.argument("values"));
    require(in.peek().text == "[", "values go in square brackets: [1,2,3]");
    Tensor value{old, text::parseData(in, old.type, old.count())};
    if (in.peek().kind != TokenStream::Kind::End) in.expected("nothing more");
    return value;
  }
  const Bytes content = readFile(file);
  try {
    return storedAs(old, readNpy(content));
  } catch (const InvalidInput&) {
    rethrowWithContext(printable(file));
  }
}

class SetConstant final : public EditPass {
public:
  SetConstant() : EditPass("set-constant", "Gives a constant other values.", kConstantParameters) {}

  std::string apply(Draft& draft) const override {
    const ObjectId object = draft.tensor(draft.required("tensor"));
    const Module& module = draft.module();
    const Object& old = module[object];
    const std::string title = describe(module, object);
    require(module[old.bag].isConstant(), "{} is no constant", title);
    require(isPlainConstant(module, object) && !(old.quantization && old.quantization->blocks),
            "{} is sparse, compressed or quantised in blocks, and cannot be replaced", title);
    const Tensor value = readValues(draft, old);
    if (value.shape == old.shape && value.data == module[old.bag].data) return title + " has those values already";

    Change change = draft.begin();
    setSpec(change, object, value);
    change.update(old.bag, [&](Bag& bag) { bag.data = value.data; });
    change.commit();
    // Plain integers may be a shape, an axis or a padding.
    if (value.shape != old.shape || (isInteger(old.type) && !old.isQuantized())) draft.followShapes();
    return fmt::format("{}, which has {}, is now {} {}", title, counted(consumers(module, object).size(), "reader"),
                       specText(value), previewText(value, 4));
  }
};

}  // namespace

const Pass& setConstant() { return instanceOf<SetConstant>(); }

}  // namespace passlens::passes
