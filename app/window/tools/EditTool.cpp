// Turns the selection, and what the user types, into the arguments of an edit.
#include "app/window/tools/EditTool.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QListWidget>

#include "app/window/tools/EditDialog.h"
#include "app/window/tools/Tools.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/support/Error.h"
#include "passes/Claims.h"
#include "passes/UserText.h"
#include "passes/edit/SetAttribute.h"
#include "views/QtPaths.h"
#include "views/check/PathField.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {
namespace {

using views::qt;

/// The selection as it is in the edited model, whichever stage is on view.
class EditTarget {
public:
  explicit EditTarget(const Document& document) : model_(document.snapshot()->timeline->source()) {
    const engine::Snapshot& snapshot = *document.snapshot();
    where_ = engine::follow(*snapshot.timeline, document.selection(), snapshot.step, {snapshot.timeline->edits});
    if (where_.module.value >= model_.modules().size()) where_ = {ModuleId{0}};
    require(!model_.modules().empty(), "the model has no subgraph to edit");
    if (!model_.contains(where_)) where_.entity = {};
  }

  const Model& model() const { return model_; }
  const Module& module() const { return model_[where_.module]; }

  /// Throws InvalidInput if the edited model has nothing like it.
  ObjectId tensor() const {
    const EntityRef entity = where_.entity;
    ObjectId object = entity.as<Object>();
    if (const Input* input = module().find(entity.as<Input>())) object = wholeObjectOf(module(), input->bag);
    if (const Output* output = module().find(entity.as<Output>())) object = wholeObjectOf(module(), output->bag);
    if (entity.kind == EntityKind::Bag) object = wholeObjectOf(module(), entity.as<Bag>());
    if (const InstrId instr = parent(module(), entity); instr && !objectsWritten(module(), instr).empty())
      object = objectsWritten(module(), instr).front();
    require(static_cast<bool>(object), "Edits apply before the pipeline, where the selection is no tensor.");
    return object;
  }

  InstrId instr() const {
    const InstrId holder = parent(module(), where_.entity);
    const InstrId instr = holder ? holder : producer(module(), tensor());
    require(static_cast<bool>(instr), "No operator computes the selected tensor.");
    return instr;
  }

  /// A name, where one tells it apart, since that still holds if the file is converted anew.
  std::string nameOf(ObjectId object) const {
    constexpr std::size_t kLongest = 80;
    const std::string& name = module()[object].name;
    const bool isPlain =
        name.size() <= kLongest && passes::entitiesNamed(model_, name, EntityKind::Object, where_.module) ==
                                       std::vector<Location>{{where_.module, object}};
    return isPlain ? name : prefix() + label(object);
  }

  std::string nameOf(InstrId instr) const {
    const Origins& origins = module()[instr].origins;
    const std::string index = origins.empty() ? "" : fmt::format("{}#{}", prefix(), origins.front());
    const bool isPlain =
        passes::entitiesNamed(model_, index, EntityKind::Instr) == std::vector<Location>{{where_.module, instr}};
    return isPlain ? index : prefix() + label(instr);
  }

  template <class Claim>
  const std::vector<Id<Claim>>& claims() const {
    return passes::claimsOf<Claim>(module().outline());
  }

  /// Its caller's name for it, unless that would be misread in a list.
  template <class Claim>
  std::string nameOfClaim(std::size_t position) const {
    const Id<Claim> claim = claims<Claim>().at(position);
    const std::string name = passes::callersName(model_, where_.module, claim);
    const bool isPlain = name.find_first_of(",; ") == std::string::npos &&
                         passes::claimsNamed<Claim>(model_, where_.module, name) == std::set{position};
    return isPlain ? name : label(claim);
  }

  /// "mask  i32[1,128]" for each.
  template <class Claim>
  QStringList claimTexts() const {
    QStringList texts;
    for (const Id<Claim> claim : claims<Claim>())
      texts += qt(printable(passes::callersName(model_, where_.module, claim)) + "   " + specText(module()[claim]));
    return texts;
  }

  /// -1 if none is selected.
  template <class Claim>
  int selectedPosition() const {
    const auto found = std::ranges::find(claims<Claim>(), where_.entity.as<Claim>());
    return found == claims<Claim>().end() ? -1 : static_cast<int>(found - claims<Claim>().begin());
  }

  /// An edit of inputs or outputs, which names its subgraph by a signature.
  engine::EditRequest ofInterface(std::string pass, std::map<std::string, std::string> arguments) const {
    if (where_.module.value > 0) arguments["signature"] = engine::signatureOf(model_, where_.module);
    return {std::move(pass), std::move(arguments)};
  }
  void requireInterface() const {
    require(where_.module.value == 0 || !engine::signatureOf(model_, where_.module).empty(),
            "Subgraph {} has no signature: only operators call it, and they rely on its inputs and outputs.",
            where_.module.value);
  }

  bool hasSelection() const { return static_cast<bool>(where_.entity); }

private:
  std::string prefix() const { return where_.module.value == 0 ? "" : fmt::format("{}:", where_.module.value); }

  Model model_;
  Location where_;
};

std::string textIn(const QLineEdit* field) { return field->text().trimmed().toStdString(); }

void askToRename(Workbench& bench, const EditTarget& target) {
  auto* dialog = new EditDialog(
      bench, "Rename", "An input, an output, any other tensor or a signature. Signatures and metadata follow.");
  QString from;
  QString known;
  if (target.hasSelection()) {
    from = qt(target.nameOf(target.tensor()));
    known = qt(shortName(target.module(), target.tensor()));
  }
  const QLineEdit* to = dialog->addText("to", "New name", known);
  const QLineEdit* old = dialog->addText("from", "Old name", from, "Its name, %7, or #3 for that operator's result");
  dialog->ask([=] { return engine::EditRequest{"rename", {{"from", old->text().toStdString()}, {"to", textIn(to)}}}; });
}

template <class Claim>
void askForOrder(Workbench& bench, const EditTarget& target) {
  target.requireInterface();
  const std::string word(passes::kClaimWord<Claim>);
  auto* dialog = new EditDialog(bench, qt("Reorder the " + word + 's'),
                                "Drag them into order. Signatures, metadata and labels follow.");
  const QListWidget* list = dialog->addOrder(target.claimTexts<Claim>());
  dialog->ask([=] {
    std::vector<std::string> names;
    names.reserve(list->count());
    for (int row = 0; row < list->count(); ++row)
      names.push_back(target.nameOfClaim<Claim>(list->item(row)->data(Qt::UserRole).toInt()));
    return target.ofInterface("order-" + word + 's', {{"names", join(names, ",")}});
  });
}

void askForShapes(Workbench& bench, const EditTarget& target) {
  target.requireInterface();
  auto* dialog =
      new EditDialog(bench, "Change the shapes of the inputs",
                     "A new batch size or size is carried through the model's constant shapes. An input that "
                     "you leave alone follows one that had the same shape.");
  std::vector<const QLineEdit*> fields;
  for (const QString& text : target.claimTexts<Input>()) {
    const Input& input = target.module()[target.claims<Input>()[fields.size()]];
    const QString now =
        qt(join(input.nominalShape(), ", ", [](std::int64_t extent) { return std::to_string(extent); }));
    fields.push_back(dialog->addText(QString("shape%1").arg(fields.size()), text, now, now));
  }
  const QLineEdit* batch = dialog->addText("batch", "Batch size of the rest", {}, "As it is");
  dialog->addCheckBox();
  dialog->ask([=] {
    std::vector<std::string> shapes;
    for (std::size_t position = 0; position < fields.size(); ++position) {
      QString shape = fields[position]->text().simplified();
      if (shape.isEmpty() || shape == fields[position]->placeholderText()) continue;
      shapes.push_back(target.nameOfClaim<Input>(position) + '=' +
                       shape.replace(", ", ",").replace("×", ",").toStdString());
    }
    return target.ofInterface("set-shapes", {{"shapes", join(shapes, ";")}, {"batch", textIn(batch)}});
  });
}

template <class Claim>
void askForType(Workbench& bench, const EditTarget& target) {
  target.requireInterface();
  const std::string word(passes::kClaimWord<Claim>);
  auto* dialog =
      new EditDialog(bench, qt("Change the type of the " + word + 's'),
                     "A conversion at the edge of the model goes, changes or comes. The rest stays as it is.");
  const QComboBox* which =
      dialog->addChoice("name", "Which", QStringList{"All that hold that kind of number"} + target.claimTexts<Claim>(),
                        target.selectedPosition<Claim>() + 1);
  const QComboBox* type = dialog->addChoice("type", "Type", {"float32", "int8", "uint8", "int16", "int32", "int64"});
  const QLineEdit* range =
      dialog->addText("range", "Range of the real values", {}, "Such as -1, 1; empty if the model says");
  dialog->ask([=] {
    const std::string name = which->currentIndex() > 0 ? target.nameOfClaim<Claim>(which->currentIndex() - 1) : "";
    return target.ofInterface("set-" + word + "-type",
                              {{"name", name}, {"type", type->currentText().toStdString()}, {"range", textIn(range)}});
  });
}

void askForNhwc(Workbench& bench, const EditTarget& target) {
  target.requireInterface();
  require(!target.claims<Input>().empty(), "The model has no inputs.");
  auto* dialog = new EditDialog(bench, "Take NHWC in place of NCHW",
                                "The Transpose that a converter put behind the input goes, or else one comes.");
  const QComboBox* which =
      dialog->addChoice("input", "Input", target.claimTexts<Input>(), std::max(target.selectedPosition<Input>(), 0));
  dialog->ask(
      [=] { return target.ofInterface("nhwc-input", {{"input", target.nameOfClaim<Input>(which->currentIndex())}}); });
}

void askForAttribute(Workbench& bench, const EditTarget& target) {
  const InstrId instr = target.instr();
  const std::vector<Attribute> attributes =
      passes::editableAttributes(matchOperation(target.module(), instr).value_or(Operation()));
  require(!attributes.empty(), "{} has no attributes.", describe(target.module(), instr));
  QStringList names;
  for (const Attribute& attribute : attributes) names += qt(printable(attribute.name));
  auto* dialog = new EditDialog(bench, "Change an attribute",
                                qt("Of " + describe(target.module(), instr) + ". The shapes behind it follow."));
  const QComboBox* name = dialog->addChoice("name", "Attribute", names);
  QLineEdit* value = dialog->addText("value", "Value", {});
  const auto showValue = [=] {
    const AttributeValue& now = attributes[name->currentIndex()].value;
    value->setText(qt(std::holds_alternative<std::string>(now) ? std::get<std::string>(now) : valueText(now)));
  };
  QObject::connect(name, &QComboBox::currentIndexChanged, value, showValue);
  showValue();
  dialog->ask([=] {
    return engine::EditRequest{"set-attribute",
                               {{"operator", target.nameOf(instr)},
                                {"name", attributes[name->currentIndex()].name},
                                {"value", textIn(value)}}};
  });
}

void askForConstant(Workbench& bench, const EditTarget& target) {
  const Module& module = target.module();
  const auto isComputed = [&](ObjectId object) { return !object || !module[module[object].bag].isConstant(); };
  std::vector<ObjectId> constants{target.tensor()};
  if (isComputed(constants[0])) constants = objectsRead(module, target.instr());
  std::erase_if(constants, isComputed);
  require(!constants.empty(), "Select a constant, or an operator that reads one.");
  QStringList names;
  for (const ObjectId object : constants) names += qt(specText(module[object]) + "   " + shortName(module, object));
  auto* dialog =
      new EditDialog(bench, "Replace a constant",
                     "Its type and its scales stay. Floats are taken as real values, and integers as stored ones.");
  const QComboBox* which = dialog->addChoice("tensor", "Constant", names);
  auto* source = new views::PathField("source", "A .npy file, or values: [1, 2, 3]");
  source->addButton("Choose…", [dialog, folder = QFileInfo(bench.document().file()).path()](const QString&) {
    return QFileDialog::getOpenFileName(dialog, "Replace the constant with", folder, "NumPy (*.npy)");
  });
  dialog->addRow("New values", source);
  dialog->ask([=] {
    const std::string text = textIn(&source->edit());
    return engine::EditRequest{"set-constant",
                               {{"tensor", target.nameOf(constants[which->currentIndex()])},
                                {text.starts_with('[') ? "values" : "file", text}}};
  });
}

void askForSignature(Workbench& bench, const EditTarget& target) {
  const std::vector<Signature>& signatures = target.model().info().signatures;
  require(!signatures.empty(), "The model has no signatures.");
  QStringList keys;
  for (const Signature& signature : signatures) keys += qt(printable(signature.key));
  const auto shown = std::ranges::find(signatures, target.module().id(), &Signature::module);
  auto* dialog =
      new EditDialog(bench, "Keep one signature", "The others go, with the subgraphs and weights that only they need.");
  const QComboBox* which =
      dialog->addChoice("signature", "Keep", keys, shown == signatures.end() ? 0 : shown - signatures.begin());
  dialog->ask([which, signatures = signatures] {
    return engine::EditRequest{"keep-signature", {{"signature", signatures[which->currentIndex()].key}}};
  });
}

/// An edit whose one argument is the selected tensor.
auto editOfTensor(const char* pass, const char* parameter) {
  return [=](Workbench& bench, const EditTarget& target) {
    bench.document().edit({pass, {{parameter, target.nameOf(target.tensor())}}});
  };
}

void bypassSelection(Workbench& bench, const EditTarget& target) {
  bench.document().edit({"bypass", {{"operator", target.nameOf(target.instr())}}});
}

}  // namespace

void addEditActions(QMenu* menu, Workbench& bench) {
  using Act = std::function<void(Workbench&, const EditTarget&)>;
  Document& document = bench.document();
  const std::function<bool()> always = [&document] { return document.snapshot() && document.canEdit(); };
  const std::function<bool()> withSelection = [always, &document] { return always() && document.selection().entity; };
  const auto add = [&](const char* name, const QString& text, const std::function<bool()>& isEnabled, const Act& act,
                       const QList<QKeySequence>& keys = {}) {
    return addToolAction(
        menu, bench, name, text, keys, [&bench, act] { act(bench, EditTarget(bench.document())); }, isEnabled);
  };

  auto* context = new QMenu("&Edit", &bench.window());
  context->addActions({add("rename", "&Rename…", always, askToRename, {Qt::Key_F2}),
                       add("add-output", "Make it an &output", withSelection, editOfTensor("add-output", "tensor")),
                       add("cut-to", "&End the model here", withSelection, editOfTensor("cut", "to")),
                       add("cut-from", "Start the model &here", withSelection, editOfTensor("cut", "from")),
                       add("bypass", "&Bypass the operator", withSelection, bypassSelection),
                       add("set-attribute", "Change an &attribute…", withSelection, askForAttribute),
                       add("set-constant", "Replace a &constant…", withSelection, askForConstant)});
  bench.graph().addContextActions({context->menuAction()});
  menu->addSeparator();
  add("set-shapes", "Sha&pes of the inputs…", always, askForShapes);
  add("set-input-type", "&Type of the inputs…", always, askForType<Input>);
  add("set-output-type", "T&ype of the outputs…", always, askForType<Output>);
  add("nhwc-input", "Take &NHWC in place of NCHW…", always, askForNhwc);
  add("order-inputs", "Order of the &inputs…", always, askForOrder<Input>);
  add("order-outputs", "Order o&f the outputs…", always, askForOrder<Output>);
  add("keep-signature", "&Keep one signature…", always, askForSignature);

  QObject::connect(&document, &Document::editRefused, &bench, [&bench](const QString& reason) {
    const QList<EditDialog*> dialogs = bench.window().findChildren<EditDialog*>();
    if (std::ranges::none_of(dialogs, &QWidget::isVisible)) bench.showProblem(reason);
  });
}

}  // namespace passlens::app
