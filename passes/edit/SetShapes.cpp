// Gives inputs other shapes, and rewrites the constants and attributes that have the old ones in them.
#include <algorithm>
#include <utility>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/UserText.h"
#include "passes/edit/Batching.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Resizing.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kShapeParameters[] = {
    {"shapes", PassParameter::Type::Text, "",
     "NAME=2,128, joined by semicolons. An input that is not named follows one that had the same shape."},
    {"batch", PassParameter::Type::Integer, "0", "The new first axis of all inputs that are not named."},
    kSignatureParameter};

/// One for each input.
std::vector<Shape> wantedShapes(Draft& draft) {
  const Module& module = draft.module();
  std::map<InputId, Shape> named;
  for (const std::string_view entry : split(draft.argument("shapes"), ";")) {
    const std::size_t mark = entry.rfind('=');
    const InputId input = draft.claim<Input>(mark == std::string_view::npos ? "" : entry.substr(0, mark));
    const std::string name = quote(callersName(draft.model(), module.id(), input));
    const Shape shape = parseShape(entry.substr(mark + 1));
    require(elementCount(shape) > 0, "{} would be empty", name);
    require(!module[input].ranked || shape.size() == module[input].shape.size(), "{} is {}, so it cannot become {}",
            name, specText(module[input]), shapeText(shape));
    require(named.emplace(input, shape).second, "{} is given two shapes", name);
  }
  const std::int64_t batch = draft.context().arguments.integer("batch");
  require(batch > 0 || (batch == 0 && !named.empty()), "it needs shapes, or a batch of at least 1");

  std::vector<Shape> shapes;
  for (const InputId input : module.inputs()) {
    Shape& shape = shapes.emplace_back(module[input].nominalShape());
    const auto twin = named.contains(input) ? named.find(input) : std::ranges::find_if(named, [&](const auto& given) {
      return module[given.first].ranked && module[given.first].shape == module[input].shape;
    });
    if (twin != named.end()) shape = twin->second;
    if (batch > 0 && !named.contains(input) && !shape.empty()) shape[0] = batch;
    require(elementCount(shape) != kDynamic, "{} has too many elements", shapeText(shape));
  }
  return shapes;
}

class SetShapes final : public EditPass {
public:
  SetShapes() : EditPass("set-shapes", "Gives inputs another batch size or another size.", kShapeParameters) {}

  std::string apply(Draft& draft) const override {
    draft.requireOwnInterface();
    const Module& module = draft.module();
    const std::vector<Shape> wanted = wantedShapes(draft);
    std::vector<std::string> changes;
    std::map<std::size_t, Shape> allowed;
    for (std::size_t position = 0; const InputId id : module.inputs()) {
      const Input& input = module[id];
      Shape& shape = allowed[position] = wanted[position];
      ++position;
      if (input.ranked && input.shape == shape) continue;
      changes.push_back(
          fmt::format("{} is now {}", quote(callersName(draft.model(), module.id(), id)), shapeText(shape)));
      for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
        if (input.shape[axis] != kDynamic) shape[axis] = input.shape[axis];
      }
    }
    if (changes.empty()) return "the inputs have those shapes already";

    // What the file leaves dynamic needs no rewriting. Then comes the size of one item, and last their number.
    draft.fixShapes(allowed);
    std::vector<Shape> ofOneItem = wanted;
    std::vector<bool> isBatched(wanted.size());
    std::int64_t items = 1;
    for (std::size_t position = 0; position < wanted.size(); ++position) {
      if (wanted[position].empty() || allowed[position][0] != 1 || wanted[position][0] == 1) continue;
      require(items == 1 || items == wanted[position][0], "the inputs would have batches of both {} and {}", items,
              wanted[position][0]);
      items = std::exchange(ofOneItem[position][0], 1);
      isBatched[position] = true;
    }
    carryNewSizes(draft.context(), ofOneItem);
    if (items > 1) carryBatch(draft.context(), isBatched, items);
    draft.removeDead();
    draft.fixShapes({});
    if (items > 1 && std::ranges::count(isBatched, false) > 0) changes.emplace_back("the other inputs serve all items");
    return join(changes, "; ");
  }
};

}  // namespace

const Pass& setShapes() { return instanceOf<SetShapes>(); }

}  // namespace passlens::passes
