#include <QFileDialog>

#include "app/window/menus/Menus.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/BackendRegistry.h"
#include "views/graph/GraphPane.h"
#include "views/text/Wording.h"

namespace passlens::app {
namespace {

/// An item that gives one of the options a value, and is ticked while it has that value.
template <class Field, class Value>
void addChoice(QMenu* menu, Document& document, const QString& text, Field field, const Value& value) {
  QAction* action = menu->addAction(text, &document, [&document, field, value] {
    document.change([&](Settings& settings) { field(settings.options) = value; });
  });
  const auto tick = [=, &document] { action->setChecked(field(document.settings().options) == value); };
  action->setCheckable(true);
  QObject::connect(&document, &Document::settingsChanged, action, tick);
  tick();
}

/// By the indices of all that it was made from, or by its result's name if it has none.
void placeInstr(const Module& module, InstrId instr, BackendId backend, passes::LoweringOptions& options) {
  if (const Origins& origins = module[instr].origins; !origins.empty()) {
    for (const std::int32_t index : origins) options.byIndex[{module.id(), index}] = backend;
    return;
  }
  const std::vector<ObjectId> results = objectsWritten(module, instr);
  require(!results.empty() && !module[results[0]].name.empty(), "{} has neither an index nor a name to be known by",
          describe(module, instr));
  options.byName[module[results[0]].name] = backend;
}

/// They are in the context menu of an operator too.
QList<QAction*> makeOverrideActions(Workbench& bench) {
  Document& document = bench.document();
  auto* one = new QMenu(&bench.window());
  auto* all = new QMenu(&bench.window());
  for (const BackendId backend : runtime::backendsDefaultFirst()) {
    for (QMenu* menu : {one, all}) {
      menu->addAction(views::qt(nameOf(backend)), &document, [&, backend, isOne = menu == one] {
        const auto [module, instr] = document.selectedInstr();
        if (!instr) return;
        document.change([&, module = module, instr = instr](Settings& settings) {
          if (isOne) return placeInstr(*module, instr, backend, settings.options.lowering);
          settings.options.lowering.byKind[instrName(*module, instr)] = backend;
        });
      });
    }
  }
  QAction* clear =
      bench.actions().add("clear-overrides", "&Clear overrides", {}, [&] { document.change(clearOverrides); });
  one->setTitle("Run this &operator on");
  bench.actions().onUpdate([=, &document] {
    const auto [module, instr] = document.selectedInstr();
    const bool canPlace = instr && instrName(*module, instr) != "Permute";
    one->menuAction()->setEnabled(canPlace);
    all->menuAction()->setEnabled(canPlace);
    all->setTitle("Run &every " + (canPlace ? menuText(views::qt(instrName(*module, instr))) : "such operator") +
                  " on");
    const passes::LoweringOptions& lowering = document.settings().options.lowering;
    clear->setEnabled(!lowering.byIndex.empty() || !lowering.byName.empty() || !lowering.byKind.empty());
  });
  return {one->menuAction(), all->menuAction(), clear};
}

void listDevices(QMenu* menu, Document& document, views::Job& job) {
  const auto gpu = [](auto& options) -> auto& { return options.lowering.device.gpu; };
  addChoice(menu, document, "The best one", gpu, std::string());
  QObject::connect(&job, &views::Job::failed, menu,
                   [menu](const QString& reason) { menu->addAction(menuText(reason))->setEnabled(false); });
  job.start([&document, menu, gpu](const std::stop_token&) {
    return [&document, menu, gpu, devices = runtime::listDevices()] {
      for (int position = 0; const runtime::DeviceInfo& device : devices) {
        const std::string kind = device.software ? "software, runs on the CPU" : device.type;
        addChoice(menu, document, menuText(views::qt(printable(device.name) + " – " + kind)), gpu,
                  std::to_string(position++));
      }
    };
  });
}

void addDeviceChoices(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  const std::string backends = runtime::backendChoicesText(runtime::deviceBackends());
  QMenu* devices = menu->addMenu(views::qt(views::capitalised(backends)) + " &device");
  auto* job = new views::Job(&document, "Listing " + views::qt(views::capitalised(backends)) + " devices");
  // Starting a driver takes a while, so the devices are listed only when they may be wanted.
  QObject::connect(
      menu, &QMenu::aboutToShow, &document, [devices, &document, job] { listDevices(devices, document, *job); },
      Qt::SingleShotConnection);
  QAction* float16 = bench.actions().add("float16", "Compute in float&16 on " + views::qt(backends), {}, [&document] {
    document.change([](Settings& settings) { settings.options.lowering.device.float16 ^= true; });
  });
  float16->setCheckable(true);
  menu->addAction(float16);
}

}  // namespace

void fillLoweringMenu(QMenu* menu, Workbench& bench) {
  Document& document = bench.document();
  QMenu* backends = menu->addMenu("&Back end");
  for (const BackendId each : runtime::backendsDefaultFirst())
    addChoice(
        backends, document, views::qt(nameOf(each)), [](auto& options) -> auto& { return options.backend; }, each);

  if (!runtime::deviceBackends().empty()) addDeviceChoices(menu, bench);

  QMenu* schedulers = menu->addMenu("&Scheduler");
  const auto scheduler = [](auto& options) -> auto& { return options.lowering.scheduler; };
  addChoice(schedulers, document, "Manual: the first back end that accepts", scheduler, passes::SchedulerKind::Manual);
  addChoice(schedulers, document, "HEFT: by measured times", scheduler, passes::SchedulerKind::Heft);

  QMenu* planners = menu->addMenu("Memory &planner");
  const auto planner = [](auto& options) -> auto& { return options.lowering.planner; };
  addChoice(planners, document, "WIC", planner, runtime::PlannerKind::Wic);
  addChoice(planners, document, "FirstFit", planner, runtime::PlannerKind::FirstFit);
  addChoice(planners, document, "Bump", planner, runtime::PlannerKind::Bump);

  menu->addSeparator();
  const QList<QAction*> overrides = makeOverrideActions(bench);
  QAction* partition = bench.actions().addForModel("partition", "Load a .pa&rt file…", {}, [&] {
    const QString file = QFileDialog::getOpenFileName(
        &bench.window(), "Load a partition", QFileInfo(document.file()).path(), "Partitions (*.part);;All files (*)");
    if (!file.isEmpty()) document.loadPartition(file);
  });
  menu->addActions(overrides);
  menu->addAction(partition);
  bench.graph().addContextActions(overrides);
}

}  // namespace passlens::app
