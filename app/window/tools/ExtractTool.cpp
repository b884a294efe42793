#include <QFormLayout>
#include <QLineEdit>

#include "app/window/tools/ExcerptDialog.h"
#include "app/window/tools/Tools.h"
#include "core/ir/Statistics.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "views/Widgets.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {
namespace {

using views::qt;

/// Commas part the names, unless the whole text is the name of a tensor.
std::vector<std::string> tensorNames(const Model& model, const std::string& text) {
  for (const Module& module : text.empty() ? std::span<const Module>() : model.modules()) {
    if (std::ranges::any_of(module.all<Object>(), [&](ObjectId object) { return module[object].name == text; }))
      return {text};
  }
  std::vector<std::string> names;
  for (const std::string_view name : split(text, ",")) {
    if (!trimmed(name).empty()) names.emplace_back(trimmed(name));
  }
  return names;
}

class ExtractDialog : public ExcerptDialog {
public:
  ExtractDialog(Workbench& bench, views::Job& job) : ExcerptDialog(bench, job, "Extract", "_part") {
    setWindowTitle("Extract a part");
    form_->addRow("Stage", stage_);
    operators_ = addField("operators", "Operators", "3-9, 12; or mark cards in the graph first");
    from_ = addField("from", "Or from tensors", "Names, %7 or #3, with commas between; empty for the start");
    to_ = addField("to", "to tensors", "Likewise; empty for the end");
    // The two ways exclude each other, and the one last typed in holds.
    for (QLineEdit* tensors : {from_, to_}) {
      connect(tensors, &QLineEdit::textEdited, operators_, &QLineEdit::clear);
      connect(operators_, &QLineEdit::textEdited, tensors, &QLineEdit::clear);
    }
  }

private:
  QLineEdit* addField(const char* name, const QString& label, const QString& placeholder) {
    auto* field = new QLineEdit;
    field->setObjectName(name);
    field->setPlaceholderText(placeholder);
    field->setMaxLength(INT_MAX);
    form_->addRow(label, field);
    return field;
  }

  void fill() override {
    module_ = bench_.graph().module();
    require(module_.value < snapshot_->model.modules().size(), "the model has no operators");
    stage_->setText(qt((snapshot_->step.stage ? "After " : "The model ") + snapshot_->title() +
                       (module_.value ? fmt::format(", subgraph {}", module_.value) : "")));
    operators_->setText(qt(engine::operatorList(snapshot_->model[module_], bench_.graph().markedInstrs())));
    from_->clear();
    to_->clear();
  }

  Work prepare() const override {
    return [snapshot = snapshot_, module = module_, operators = operators_->text().toStdString(),
            from = from_->text().toStdString(),
            to = to_->text().toStdString()](const Setting& setting, const std::stop_token& stop) {
      // Only the model as opened can take inputs of other shapes without more ado.
      const Model stage =
          snapshot->step.stage != snapshot->timeline->edits
              ? snapshot->model
              : engine::runPipeline(snapshot->model, "none", engine::pipelineOptionsFor(setting.run, setting.inputs))
                    .result();
      const engine::Selection selection =
          from.empty() && to.empty() ? engine::selectOperators(stage, module, operators)
                                     : engine::selectBetween(stage, tensorNames(stage, from), tensorNames(stage, to));
      engine::Excerpt excerpt = engine::extract(stage, selection, setting.inputs, setting.run, stop);
      throwIfStopped(stop);
      std::vector<std::string> lines = excerpt.notices;
      std::ranges::move(engine::saveExcerpt(excerpt, setting.destination), std::back_inserter(lines));
      for (std::string& line : lines) line = "Note: " + line + '.';
      const std::size_t count = statisticsOf(excerpt.model).instrs;
      lines.insert(lines.begin(), fmt::format("Saved {}. The values are in {}.", counted(count, "operator"),
                                              printable(setting.destination.data.string())));
      return join(lines, "\n");
    };
  }

  ModuleId module_;
  QLabel* stage_ = views::plainLabel({}, "faint");
  QLineEdit *operators_, *from_, *to_;
};

}  // namespace

void addExtractTool(QMenu* menu, Workbench& bench) {
  addExcerptTool<ExtractDialog>(menu, bench, "extract", "E&xtract a part…", "Extracting");
}

}  // namespace passlens::app
