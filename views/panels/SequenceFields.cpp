#include "views/panels/SequenceFields.h"

#include <QCheckBox>
#include <QHBoxLayout>
#include <QLineEdit>
#include <QSpinBox>
#include <algorithm>
#include <limits>

#include "core/support/Error.h"
#include "engine/sequence/Generator.h"
#include "runtime/executor/CarriedState.h"

namespace passlens::views {

SequenceFields::SequenceFields()
    : carry_(new QCheckBox("Carry outputs")), prompt_(new QLineEdit), newTokens_(new QSpinBox) {
  carry_->setObjectName("carry");
  carry_->setToolTip("With several runs, each output becomes the next run's input of the same name");
  prompt_->setObjectName("prompt");
  prompt_->setPlaceholderText("Token ids of a prompt");
  prompt_->setToolTip("The model prefills these and decodes, in place of running on the inputs below");
  prompt_->setClearButtonEnabled(true);
  prompt_->setMaxLength(std::numeric_limits<int>::max());
  newTokens_->setObjectName("new-tokens");
  newTokens_->setRange(1, 9999);
  newTokens_->setValue(static_cast<int>(engine::Sequence().newTokens));
  newTokens_->setPrefix("new tokens ");
  newTokens_->setButtonSymbols(QSpinBox::NoButtons);
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(carry_);
  layout->addWidget(prompt_, 1);
  layout->addWidget(newTokens_);
  hide();
}

void SequenceFields::offerFor(const Model& model, ModuleId entry) {
  bool carries = false;
  try {
    carries = !runtime::carriedPortsOf(model, entry).empty();
  } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): names that are not unique cannot be carried.
  }
  // If such a model is not of the known kind after all, a run says why.
  const bool decodes = carries && std::ranges::count(model.info().signatures, "decode", &Signature::key) > 0;
  setVisible(carries);
  prompt_->setVisible(decodes);
  newTokens_->setVisible(decodes);
}

engine::Sequence SequenceFields::sequence() const {
  if (isHidden()) return {};
  return {carry_->isChecked(), engine::parseTokenIds(prompt_->isHidden() ? "" : prompt_->text().toStdString()),
          static_cast<std::size_t>(newTokens_->value())};
}

}  // namespace passlens::views
