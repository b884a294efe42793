// Renames an input, an output, any other tensor or a signature.
#include <algorithm>
#include <utility>

#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/Wiring.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kRenameParameters[] = {
    {"from", PassParameter::Type::Text, "", "An input, an output, a tensor or a signature."},
    {"to", PassParameter::Type::Text, "", "Its new name."},
    kSignatureParameter};

template <class Claim>
void renameEntries(const Module& module, BagId bag, const std::string& name, Signature& signature) {
  bool isRenamed = false;
  for (Signature::Entry<Claim>& entry : claimsOf<Claim>(signature)) {
    // A tensor may be an output twice, and two entries cannot share a name.
    if (module[entry.arg].bag == bag && !std::exchange(isRenamed, true)) entry.name = name;
  }
  require(!isRenamed || std::ranges::count(claimsOf<Claim>(signature), name, &Signature::Entry<Claim>::name) == 1,
          "the signature {} has an {} called {} already", quote(signature.key), kClaimWord<Claim>, quote(name));
}

/// The tensor, and the signatures' entries for it.
void renameEverywhere(Rewriter& rewriter, const Location& where, const std::string& name) {
  const Module& module = rewriter.model()[where.module];
  const ObjectId object = where.entity.as<Object>();
  requireFreeName(module, name, module[object].bag);
  std::vector<Signature> signatures = rewriter.model().info().signatures;
  for (Signature& signature : signatures) {
    if (signature.module != where.module) continue;
    renameEntries<Input>(module, module[object].bag, name, signature);
    renameEntries<Output>(module, module[object].bag, name, signature);
  }
  Change change = rewriter.begin(where, {});
  editTensor(change, object, [&](View& view) { view.name = name; });
  change.setSignatures(std::move(signatures));
  change.commit();
}

/// Signatures often share a name for one thing, such as a cache, so it is renamed in all unless one is chosen.
template <class Claim>
std::vector<Location> tensorsOfEntries(const Draft& draft, std::string_view name) {
  std::vector<Location> found;
  for (const Signature& signature : draft.model().info().signatures) {
    if (!draft.argument("signature").empty() && signature.key != draft.argument("signature")) continue;
    for (const auto& entry : claimsOf<Claim>(signature)) {
      if (entry.name == name) found.push_back({signature.module, objectOf(draft.model()[signature.module], entry.arg)});
    }
  }
  return found;
}

class Rename final : public EditPass {
public:
  Rename() : EditPass("rename", "Renames an input, an output, a tensor or a signature.", kRenameParameters) {}

  std::string apply(Draft& draft) const override {
    const std::string_view from = draft.required("from");
    const std::string to(draft.required("to"));
    std::vector<Location> tensors = tensorsOfEntries<Input>(draft, from);
    const std::vector<Location> outputs = tensorsOfEntries<Output>(draft, from);
    if (!tensors.empty() && !outputs.empty() && tensors != outputs)
      invalid("an input and an output are called {}; give a label such as in0 or out0", quote(from));
    if (tensors.empty()) tensors = outputs;

    std::vector<Signature> signatures = draft.model().info().signatures;
    const auto signature = std::ranges::find(signatures, from, &Signature::key);
    if (tensors.empty() && signature != signatures.end()) {
      require(std::ranges::count(signatures, to, &Signature::key) == 0, "there is a signature {} already", quote(to));
      signature->key = to;
      Change change = draft.begin();
      change.setSignatures(std::move(signatures));
      change.commit();
      return fmt::format("the signature {} is now called {}", quote(from), quote(to));
    }

    if (tensors.empty()) {
      const ObjectId object = draft.tensor(from);
      tensors = {{draft.module().id(), object}};
    }
    for (const Location& where : tensors) renameEverywhere(draft.context().rewriter, where, to);
    return fmt::format("{} is now called {}{}", quote(from), quote(to),
                       tensors.size() > 1 ? fmt::format(", in {} signatures", tensors.size()) : "");
  }
};

}  // namespace

const Pass& renameTensor() { return instanceOf<Rename>(); }

}  // namespace passlens::passes
