#include "app/window/tools/QuantizeDialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

#include "app/window/workbench/FileDialogs.h"
#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "views/Theme.h"
#include "views/Widgets.h"
#include "views/check/PathField.h"

namespace passlens::app {
namespace {

QLineEdit* goalField(const char* name, const QString& placeholder) {
  auto* field = new QLineEdit;
  field->setObjectName(name);
  field->setPlaceholderText(placeholder);
  return field;
}

QComboBox* interfaceTypeBox(const char* name) {
  using enum engine::quantize::InterfaceType;
  auto* box = new QComboBox;
  box->setObjectName(name);
  box->addItem("Unchanged");
  for (const engine::quantize::InterfaceType type : {Float32, Integers, Int8, UInt8, Int16})
    box->addItem(views::qt(nameOf(type)));
  return box;
}

std::optional<engine::quantize::InterfaceType> typeIn(const QComboBox& box) {
  if (box.currentIndex() == 0) return std::nullopt;
  return passes::quantize::interfaceTypeNamed(box.currentText().toStdString());
}

}  // namespace

QuantizeDialog::QuantizeDialog(QWidget* parent)
    : QDialog(parent),
      inputs_(new views::PathField("calibration", "None: only the weights are rounded")),
      startFrom_(new views::PathField("start-from", "None; or another int8 version of this model")),
      recipe_(new views::PathField("recipe", "None: search for one")),
      size_(goalField("most-size", "About a quarter; or 0.3, or 2.5MB")),
      sqnr_(goalField("least-sqnr", "The best that fits; or 25")),
      integersOnly_(new QCheckBox("Leave no operator in float")),
      inputType_(interfaceTypeBox("input-type")),
      outputType_(interfaceTypeBox("output-type")),
      target_(views::plainLabel()) {
  setObjectName("quantize-dialog");
  setWindowTitle("Quantise");
  setMinimumWidth(600);
  integersOnly_->setObjectName("integers-only");
  inputs_->setToolTip("Pictures, .npy or .npz files. Pictures are read as the Run panel says.");
  inputs_->addButton("Choose…", [this](const QString& now) {
    return QFileDialog::getExistingDirectory(this, "The inputs to calibrate on", now);
  });
  startFrom_->addButton("Choose…", [this](const QString& now) {
    return QFileDialog::getOpenFileName(this, "A quantised version to start from", now, kModelFilter);
  });
  recipe_->addButton("Choose…", [this](const QString& now) {
    return QFileDialog::getOpenFileName(this, "A recipe to apply", now, "Recipes (*.json);;All files (*)");
  });
  auto* buttons = new QDialogButtonBox;
  buttons->addButton("Cancel", QDialogButtonBox::RejectRole);
  QPushButton* start = buttons->addButton("Quantise", QDialogButtonBox::AcceptRole);
  start->setObjectName("start");
  start->setProperty("role", "primary");
  start->setDefault(true);
  connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  auto* form = new QFormLayout(this);
  form->addRow("Folder of inputs", inputs_);
  form->addRow("Greatest size", size_);
  form->addRow("Least SQNR in dB", sqnr_);
  form->addRow("", integersOnly_);
  form->addRow("Type of the inputs", inputType_);
  form->addRow("Type of the outputs", outputType_);
  form->addRow("Start from", startFrom_);
  form->addRow("Recipe", recipe_);
  form->addRow("Target", target_);
  form->addRow(buttons);
}

void QuantizeDialog::setTarget(const std::optional<engine::Target>& target) {
  target_->setText(target ? views::qt(target->title()) + ", on which the result is tried"
                          : "litert; the Target panel chooses another");
}

QuantizeDialog::Completion QuantizeDialog::completion() const {
  return [folder = inputs_->path(), startFrom = startFrom_->path(), recipe = recipe_->path(),
          size = size_->text().trimmed().toStdString(), sqnr = sqnr_->text().trimmed().toStdString(),
          integersOnly = integersOnly_->isChecked(), inputType = typeIn(*inputType_),
          outputType = typeIn(*outputType_)](engine::quantize::QuantizeRequest& request) {
    request.inputs.sets.folder = folder;
    if (!size.empty())
      request.goal.mostBytes = engine::quantize::parseSize(size, engine::quantize::sourceBytesOf(request.model));
    request.goal.leastSqnr = wholeNumber<double>(sqnr);
    require(sqnr.empty() || std::isfinite(request.goal.leastSqnr.value_or(NAN)), "{} is no number of decibels",
            quote(sqnr));
    request.integersOnly = integersOnly;
    request.inputType = inputType;
    request.outputType = outputType;
    require(recipe.empty() || startFrom.empty(), "give a recipe or a model to start from, but not both");
    if (!recipe.empty()) request.recipe = engine::quantize::loadRecipe(recipe);
    if (!startFrom.empty()) request.startFrom = loadModel(startFrom);
  };
}

}  // namespace passlens::app
