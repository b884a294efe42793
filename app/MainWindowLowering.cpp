// The Lowering menu, and the overrides that an operator's context menu offers.
#include <QFileDialog>
#include <QMenuBar>

#include "app/MainWindow.h"
#include "core/formats/Files.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/session/PartitionFile.h"
#include "runtime/Registry.h"
#include "views/QtPaths.h"
#include "views/graph/GraphPane.h"

namespace passlens::app {

using namespace views;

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

}  // namespace

void MainWindow::makeLoweringMenu() {
  QMenu* menu = menuBar()->addMenu("&Lowering");
  QMenu* backends = menu->addMenu("&Back end");
  for (const BackendId each : runtime::backendsDefaultFirst())
    addChoice(backends, document_, qt(nameOf(each)), [](auto& options) -> auto& { return options.backend; }, each);

  // Starting Vulkan takes a while, so the devices are listed only when they may be wanted.
  QMenu* devices = menu->addMenu("Vulkan &device");
  connect(menu, &QMenu::aboutToShow, this, [this, devices] { listDevices(devices); }, Qt::SingleShotConnection);
  QAction* float16 = makeAction("float16", "Compute in float&16 on vulkan", {}, [this] {
    document_.change([](Settings& settings) { settings.options.lowering.device.float16 ^= true; });
  });
  float16->setCheckable(true);
  menu->addAction(float16);

  QMenu* schedulers = menu->addMenu("&Scheduler");
  const auto scheduler = [](auto& options) -> auto& { return options.lowering.scheduler; };
  addChoice(schedulers, document_, "Manual: the first back end that accepts", scheduler, passes::SchedulerKind::Manual);
  addChoice(schedulers, document_, "HEFT: by measured times", scheduler, passes::SchedulerKind::Heft);

  QMenu* planners = menu->addMenu("Memory &planner");
  const auto planner = [](auto& options) -> auto& { return options.lowering.planner; };
  addChoice(planners, document_, "WIC", planner, runtime::PlannerKind::Wic);
  addChoice(planners, document_, "FirstFit", planner, runtime::PlannerKind::FirstFit);
  addChoice(planners, document_, "Bump", planner, runtime::PlannerKind::Bump);

  menu->addSeparator();
  const QList<QAction*> overrides = makeOverrideActions();
  QAction* partition = makeAction("partition", "Load a .pa&rt file…", {}, [this] {
    const QString file = QFileDialog::getOpenFileName(this, "Load a partition", QFileInfo(document_.file()).path(),
                                                      "Partitions (*.part);;All files (*)");
    if (!file.isEmpty()) loadPartition(file);
  });
  needModel_ += partition;
  menu->addActions(overrides);
  menu->addAction(partition);
  graph_->addContextActions(overrides);
}

QList<QAction*> MainWindow::makeOverrideActions() {
  auto* one = new QMenu(this);
  auto* all = new QMenu(this);
  for (const BackendId backend : runtime::backendsDefaultFirst()) {
    for (QMenu* menu : {one, all}) {
      menu->addAction(qt(nameOf(backend)), this, [this, backend, isOne = menu == one] {
        const auto [module, instr] = selectedInstr();
        if (!instr) return;
        document_.change([&, module = module, instr = instr](Settings& settings) {
          if (isOne) return placeInstr(*module, instr, backend, settings.options.lowering);
          settings.options.lowering.byKind[instrName(*module, instr)] = backend;
        });
      });
    }
  }
  QAction* clear = makeAction("clear-overrides", "&Clear overrides", {}, [this] { document_.change(clearOverrides); });
  one->setTitle("Run this &operator on");
  updaters_ += [=, this] {
    const auto [module, instr] = selectedInstr();
    const bool canPlace = instr && instrName(*module, instr) != "Permute";
    one->menuAction()->setEnabled(canPlace);
    all->menuAction()->setEnabled(canPlace);
    all->setTitle("Run &every " + (canPlace ? menuText(qt(instrName(*module, instr))) : "such operator") + " on");
    const passes::LoweringOptions& lowering = document_.settings().options.lowering;
    clear->setEnabled(!lowering.byIndex.empty() || !lowering.byName.empty() || !lowering.byKind.empty());
  };
  return {one->menuAction(), all->menuAction(), clear};
}

void MainWindow::listDevices(QMenu* menu) {
  const auto gpu = [](auto& options) -> auto& { return options.lowering.device.gpu; };
  addChoice(menu, document_, "The best one", gpu, std::string());
  connect(&devicesJob_, &Job::failed, menu,
          [menu](const QString& reason) { menu->addAction(menuText(reason))->setEnabled(false); });
  devicesJob_.start([this, menu, gpu](const std::stop_token&) {
    return [this, menu, gpu, devices = runtime::listDevices()] {
      for (int position = 0; const runtime::DeviceInfo& device : devices) {
        const std::string kind = device.software ? "software, runs on the CPU" : device.type;
        addChoice(menu, document_, menuText(qt(printable(device.name) + " – " + kind)), gpu,
                  std::to_string(position++));
      }
    };
  });
}

void MainWindow::loadPartition(const QString& file) {
  document_.change([&](Settings& settings) {
    clearOverrides(settings);
    try {
      engine::applyPartitionFile(readFile(toPath(file)).text(), settings.options);
    } catch (const InvalidInput&) {
      rethrowWithContext(printable(QFileInfo(file).fileName().toStdString()));
    }
  });
}

}  // namespace passlens::app
