// Keeps one signature and the subgraphs that it calls. Its own becomes the first, which runtimes run by default.
#include <algorithm>

#include "core/diff/Alignment.h"
#include "core/formats/Numbering.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/UserText.h"
#include "passes/WholeModels.h"
#include "passes/edit/EditPass.h"
#include "passes/edit/TensorNotes.h"

namespace passlens::passes {
namespace {

constexpr PassParameter kKeepParameters[] = {{"signature", PassParameter::Type::Text, "", "The one to keep."}};

/// Every entity keeps its id.
void copyModule(const Module& source, const std::map<ModuleId, ModuleId>& newIds, Editor& target) {
  for (const BagId id : source.all<Bag>()) target.addAt(id, source[id]);
  for (const ObjectId id : source.all<Object>()) target.addAt(id, source[id]);
  for (const OpId id : source.all<Op>()) {
    Op op = source[id];
    op.attributes = withCallees(op.attributes, newIds);
    target.addAt(id, std::move(op));
  }
  for (const InstrId id : source.all<Instr>()) target.addAt(id, source[id]);
  for (const InputId id : source.all<Input>()) target.addAt(id, source[id]);
  for (const OutputId id : source.all<Output>()) target.addAt(id, source[id]);
  for (const BlockId block : source.all<Block>()) {
    target.addAt(block, source[block]);
    for (const InstrId instr : source.instrs(block)) target.append(block, instr);
  }
  target.setOutline(source.outline());
}

class KeepSignature final : public Pass {
public:
  KeepSignature()
      : Pass({"keep-signature", "Drops all other signatures, and the subgraphs and weights that only they need.",
              Exactness::Lossy, kKeepParameters}) {}

  void run(PassContext& context) const override {
    if (context.arguments.spelling().empty()) return;
    const Model model = withoutLowering(context.model());
    Signature signature = signatureNamed(model, context.arguments.text("signature"));
    std::vector<ModuleId> kept{signature.module};
    std::ranges::copy(modulesCalledFrom(model, signature.module), std::back_inserter(kept));
    const bool keepsAllInPlace = kept.size() == model.modules().size() && signature.module.value == 0;
    if (keepsAllInPlace && model.info().signatures.size() == 1)
      return declineEdit(context, model[signature.module], quote(signature.key) + " is the only signature already");

    std::map<ModuleId, ModuleId> newIds;
    for (std::uint32_t place = 0; place < kept.size(); ++place) newIds[kept[place]] = {place};
    ModelBuilder builder(kept.size());
    for (const auto& [old, id] : newIds) {
      Editor editor = builder.edit(id);
      copyModule(model[old], newIds, editor);
    }
    std::string reason = fmt::format("only {} is left, with {} of {}", quote(signature.key), kept.size(),
                                     counted(model.modules().size(), "subgraph"));
    signature.module = {0};
    ModelInfo& info = builder.info() = model.info();
    info.signatures = {signature};
    if (!keepsAllInPlace) {
      info.metadata = withNotesOnlyOf(info.metadata, kept);
      for (const Metadata& entry : model.info().metadata) {
        if (!holdsIndices(entry)) continue;
        reason += fmt::format("; the metadata {} is dropped, since it counts subgraphs", quote(entry.name));
        std::erase_if(info.metadata, [&](const Metadata& each) {
          return each.name == entry.name || (each.name.empty() && each.data == entry.data);
        });
      }
    }
    // The diff then pairs what the new first subgraph has in common with the old one.
    const Model after = std::move(builder).finish();
    replaceModel(context.rewriter, kept[0].value == 0 ? after : alignedWith(model, after), {0}, std::move(reason));
  }
};

}  // namespace

const Pass& keepSignature() { return instanceOf<KeepSignature>(); }

}  // namespace passlens::passes
