// Puts the inputs or the outputs in another order.
#include <algorithm>
#include <utility>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "passes/edit/EditPass.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kOrderParameters[] = {
    {"names", PassParameter::Type::Text, "", "Names or positions, joined by commas. The rest follow as they were."},
    kSignatureParameter};

template <class Claim>
class Reorder final : public EditPass {
public:
  Reorder()
      : EditPass(kIsInput<Claim> ? "order-inputs" : "order-outputs",
                 kIsInput<Claim> ? "Puts the inputs in another order." : "Puts the outputs in another order.",
                 kOrderParameters) {}

  std::string apply(Draft& draft) const override {
    draft.requireOwnInterface();
    Outline outline = draft.module().outline();
    std::vector<Id<Claim>> rest = claimsOf<Claim>(outline);
    std::vector<Id<Claim>> order;
    for (const std::string_view name : split(draft.required("names"), ",")) {
      order.push_back(draft.claim<Claim>(trimmed(name)));
      require(std::erase(rest, order.back()) > 0, "the {} {} is named twice", kClaimWord<Claim>, quote(name));
    }
    order.insert(order.end(), rest.begin(), rest.end());
    if (std::exchange(claimsOf<Claim>(outline), order) == order)
      return fmt::format("the {}s are in that order already", kClaimWord<Claim>);
    Change change = draft.begin();
    change.setOutline(std::move(outline));
    change.commit();
    return fmt::format("the {}s are now {}", kClaimWord<Claim>, join(order, ", ", [&](Id<Claim> claim) {
                         return quote(callersName(draft.model(), draft.module().id(), claim));
                       }));
  }
};

}  // namespace

const Pass& orderInputs() { return instanceOf<Reorder<Input>>(); }
const Pass& orderOutputs() { return instanceOf<Reorder<Output>>(); }

}  // namespace passlens::passes
