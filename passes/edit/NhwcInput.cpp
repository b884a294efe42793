// Lets an NCHW input take NHWC values. The Transpose that a converter put behind it goes, or else one comes.
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kNhwcParameters[] = {{"input", PassParameter::Type::Text, "", "Its name or position."},
                                             kSignatureParameter};

void moveChannelsLast(View& view) {
  for (Shape* shape : {&view.shape, &view.standIn}) {
    if (shape->size() == 4) *shape = {(*shape)[0], (*shape)[2], (*shape)[3], (*shape)[1]};
  }
}

bool convertsType(OpKind kind) {
  return kind == OpKind::Quantize || kind == OpKind::Dequantize || kind == OpKind::Cast;
}

class NhwcInput final : public EditPass {
public:
  NhwcInput() : EditPass("nhwc-input", "Lets an NCHW input take NHWC values.", kNhwcParameters) {}

  std::string apply(Draft& draft) const override {
    draft.requireOwnInterface();
    const Module& module = draft.module();
    const InputId input = draft.claim<Input>(draft.argument("input"));
    const std::string name = quote(callersName(draft.model(), module.id(), input));
    const Shape& old = module[input].shape;
    require(old.size() == 4, "{} is {}, and NCHW has four axes", name, specText(module[input]));

    std::vector<ObjectId> chain{objectOf(module, input)};
    std::optional<Producer> reader = soleReader(module, chain.back());
    for (; reader && convertsType(reader->operation.kind); reader = soleReader(module, chain.back()))
      chain.push_back(reader->operation.outputs[0]);
    const bool dropsTranspose = reader && reader->operation.kind == OpKind::Transpose &&
                                constantIntegers(module, reader->operation.input(1)) == Shape{0, 2, 3, 1} &&
                                !obstacleToSkipping(module, chain.back(), reader->operation.outputs[0]);
    const auto isDepth = [](std::int64_t extent) { return extent >= 1 && extent <= 4; };
    require(dropsTranspose || isDepth(old[1]) || !isDepth(old[3]), "{} is {}, which has its channels last already",
            name, shapeText(old));

    Change change = draft.begin();
    if (dropsTranspose) {
      skip(change, reader->instr, chain.back(), reader->operation.outputs[0]);
    } else {
      chain.resize(1);
      const ObjectId order = addIntegerConstant(change, Shape{0, 3, 1, 2}, module[input].name + "/to_nchw");
      insertAfterInput(change, chain[0], operationOf(OpKind::Transpose, {order}));
    }
    for (const ObjectId object : chain) editTensor(change, object, moveChannelsLast);
    change.commit();
    return fmt::format("{} is now {}, not {}; {}", name, shapeText(module[input].shape), shapeText(old),
                       dropsTranspose ? "its Transpose is gone" : "a Transpose turns it back");
  }
};

}  // namespace

const Pass& nhwcInput() { return instanceOf<NhwcInput>(); }

}  // namespace passlens::passes
