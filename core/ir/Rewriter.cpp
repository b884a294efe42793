#include "core/ir/Rewriter.h"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "core/support/Error.h"

namespace passlens {
namespace {

/// Sorts the edited entities into added, removed and changed, by their first and last rows.
void summarise(std::span<const AnyEdit> edits, const Module& after, Rewrite& rewrite) {
  std::map<EntityRef, bool> existedBefore;
  std::map<InstrId, BlockId> blockBefore;
  for (const AnyEdit& any : edits) {
    std::visit(
        [&]<class Row>(const Edit<Row>& edit) {
          if constexpr (kKindOf<Row> != EntityKind::None) {
            existedBefore.emplace(Id<Row>{edit.index}, edit.before != nullptr);
          } else if constexpr (std::is_same_v<Row, Position>) {
            blockBefore.emplace(InstrId{edit.index}, edit.before ? edit.before->block : BlockId{});
          }
        },
        any);
  }
  for (const auto& [instr, block] : blockBefore) {
    const Position* now = after.position(instr);
    if (block != (now ? now->block : BlockId{})) existedBefore.emplace(instr, true);
  }
  for (const auto& [entity, existed] : existedBefore) {
    if (after.contains(entity)) {
      (existed ? rewrite.changed : rewrite.added).push_back(entity);
    } else if (existed) {
      rewrite.removed.push_back(entity);
    }
  }
}

bool lengthensOriginsPastLimit(const AnyEdit& any) {
  return std::visit(
      [](const auto& edit) {
        if constexpr (requires { edit.after->origins; }) {
          const std::size_t before = edit.before ? edit.before->origins.size() : 0;
          return edit.after && edit.after->origins.size() > std::max(before, kMostOrigins);
        } else {
          return false;
        }
      },
      any);
}

}  // namespace

void Rewrite::redo(Model& model) const {
  if (replacesModel()) {
    model = beforeAndAfter_->second;
    return;
  }
  EntityManager& entities = model.modules_.at(anchor.module.value).entities_;
  for (const AnyEdit& any : edits_) std::visit([&](const auto& edit) { entities.put(edit.index, edit.after); }, any);
  if (infoAfter_) model.info_ = infoAfter_;
  model.modules_.insert(model.modules_.end(), addedModules_.begin(), addedModules_.end());
}

void Rewrite::undo(Model& model) const {
  if (replacesModel()) {
    model = beforeAndAfter_->first;
    return;
  }
  EntityManager& entities = model.modules_.at(anchor.module.value).entities_;
  for (auto any = edits_.rbegin(); any != edits_.rend(); ++any) {
    std::visit([&](const auto& edit) { entities.put(edit.index, edit.before); }, *any);
  }
  if (infoBefore_) model.info_ = infoBefore_;
  model.modules_.resize(model.modules_.size() - addedModules_.size());
}

Change::Change(Rewriter& rewriter, Module& module, EntityRef anchor, std::string reason)
    : Editor(module, &rewrite_.edits_), rewriter_(&rewriter) {
  rewrite_.pass = rewriter.pass_;
  rewrite_.reason = std::move(reason);
  rewrite_.anchor = {module.id(), anchor};
  if (const Instr* instr = module.find(anchor.as<Instr>())) rewrite_.anchorOrigins = instr->origins;
  if (const Object* object = module.find(anchor.as<Object>())) rewrite_.anchorOrigins = object->origins;
  if (const Bag* bag = module.find(anchor.as<Bag>())) rewrite_.anchorOrigins = bag->origins;
  rewriter.changeOpen_ = true;
}

Change::~Change() {
  if (open_) rollBack();
}

void Change::setSignatures(std::vector<Signature> signatures) {
  ModelInfo info = rewriter_->model_.info();
  info.signatures = std::move(signatures);
  setInfo(std::move(info));
}

void Change::setMetadata(std::vector<Metadata> metadata) {
  ModelInfo info = rewriter_->model_.info();
  info.metadata = std::move(metadata);
  setInfo(std::move(info));
}

void Change::setInfo(ModelInfo info) {
  Model& model = rewriter_->model_;
  if (!rewrite_.infoBefore_) rewrite_.infoBefore_ = model.info_;
  rewriter_->retiredInfos_.push_back(model.info_);
  model.info_ = rewrite_.infoAfter_ = std::make_shared<ModelInfo>(std::move(info));
}

Editor Change::addModule() {
  std::vector<Module>& modules = rewriter_->model_.modules_;
  if (modules.size() == modules.capacity()) unsupported("a pass may add {} modules", Rewriter::kMostAddedModules);
  const ModuleId id{static_cast<std::uint32_t>(modules.size())};
  modules.emplace_back().id_ = id;
  rewrite_.addedModules_.emplace_back();  // Its contents are recorded on commit.
  return {modules.back(), nullptr};
}

void Change::rollBack() {
  open_ = false;
  rewrite_.undo(rewriter_->model_);
  std::ranges::move(rewrite_.edits_, std::back_inserter(rewriter_->retired_));
  rewriter_->changeOpen_ = false;
}

template <class Entity>
void Change::inheritOrigins() {
  std::vector<Id<Entity>> heirs;
  Origins inherited;
  for (const AnyEdit& any : rewrite_.edits_) {
    const auto* edit = std::get_if<Edit<Entity>>(&any);
    if (!edit) continue;
    if (!edit->before) heirs.push_back({edit->index});
    if (!edit->after) inherited.insert(inherited.end(), edit->before->origins.begin(), edit->before->origins.end());
  }
  std::ranges::sort(inherited);
  inherited.erase(std::unique(inherited.begin(), inherited.end()), inherited.end());
  if (const Entity* anchor = module().find(rewrite_.anchor.entity.as<Entity>()); anchor && inherited.empty()) {
    inherited = anchor->origins;
  }
  for (const Id<Entity> id : heirs) {
    const Entity* heir = module().find(id);
    if (heir && heir->origins.empty() && !inherited.empty()) update(id, [&](Entity& e) { e.origins = inherited; });
  }
}

void Change::commit() {
  if (!open_) throw std::logic_error("a change was committed twice");
  inheritOrigins<Bag>();
  inheritOrigins<Object>();
  inheritOrigins<Instr>();
  if (rewrite_.edits_.empty() && !rewrite_.reachesBeyondModule()) return rollBack();
  std::ranges::copy(rewriter_->model_.modules().last(rewrite_.addedModules_.size()), rewrite_.addedModules_.begin());
  summarise(rewrite_.edits_, module(), rewrite_);
  std::optional<std::string> refusal;
  if (std::ranges::any_of(rewrite_.edits_, lengthensOriginsPastLimit)) {
    refusal = fmt::format("one entity would stand for more than {} of the file's operators or tensors", kMostOrigins);
  } else if (rewriter_->gate_) {
    refusal = rewriter_->gate_(rewrite_, rewriter_->model_);
  }
  if (refusal) {
    rewriter_->decline(rewrite_.anchor, *std::move(refusal));
    return rollBack();
  }
  open_ = false;
  rewriter_->changeOpen_ = false;
  rewrite_.edits_.shrink_to_fit();
  rewriter_->journal_.rewrites.push_back(std::move(rewrite_));
}

Rewriter::Rewriter(Model start, std::string pass) : model_(std::move(start)), pass_(std::move(pass)) {
  // Passes hold references to modules, which adding another must not move. The room is never touched unless it is used.
  model_.modules_.reserve(model_.modules_.size() + kMostAddedModules);
}

Change Rewriter::begin(const Location& anchor, std::string reason) {
  if (changeOpen_) throw std::logic_error("a change was begun inside another");
  return {*this, model_.modules_.at(anchor.module.value), anchor.entity, std::move(reason)};
}

void Rewriter::replace(Model after, Rewrite record) {
  if (changeOpen_) throw std::logic_error("the model was replaced inside a change");
  record.pass = pass_;
  record.beforeAndAfter_ = std::make_shared<std::pair<Model, Model>>(model_, after);
  if (std::optional<std::string> refusal = gate_ ? gate_(record, after) : std::nullopt)
    return decline(record.anchor, *std::move(refusal));
  model_ = std::move(after);
  model_.modules_.reserve(model_.modules_.size() + kMostAddedModules);
  journal_.rewrites.push_back(std::move(record));
}

void Rewriter::decline(const Location& where, std::string reason) {
  journal_.declines.push_back({where, std::move(reason)});
}

Journal Rewriter::takeJournal() {
  Journal journal = std::move(journal_);
  journal_ = {};
  std::vector<Decline> latest;
  std::set<Location> seen;
  for (auto decline = journal.declines.rbegin(); decline != journal.declines.rend(); ++decline) {
    if (model_.contains(decline->where) && seen.insert(decline->where).second) latest.push_back(std::move(*decline));
  }
  journal.declines.assign(std::move_iterator(latest.rbegin()), std::move_iterator(latest.rend()));
  return journal;
}

}  // namespace passlens
