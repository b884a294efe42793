#include "app/window/menus/Menus.h"
#include "passes/edit/EditPasses.h"
#include "passes/quantize/QuantizingPasses.h"
#include "views/QtPaths.h"

namespace passlens::app {
namespace {

QString exampleFile(std::string_view pass) {
  return views::companionPath("examples") + '/' + views::qt(pass) + ".coco";
}

void listExamples(QMenu* menu, Document& document) {
  std::vector<passes::PassInfo> left = passes::allPasses();
  std::ranges::sort(left, {}, &passes::PassInfo::id);
  const std::string edits = join(passes::kEditPasses, ",", [](const auto pass) { return pass().id(); });
  const std::string quantizing = join(passes::kQuantizingPasses, ",", [](const auto pass) { return pass().id(); });
  const std::initializer_list<std::pair<const char*, std::string_view>> groups{
      {"Graph optimisations", "optimize"},
      {"Storage", "storage"},
      {"Lowering", "lower,onert"},
      {"enco", "enco"},
      {"Fitting", "fit-gpu-float16,fit-micro,requantize-to-int8"},
      {"Edits", edits},
      {"Quantising", quantizing},
      {"Other passes", ""}};
  for (const auto& [title, pipeline] : groups) {
    QMenu* group = menu->addMenu(title);
    group->setToolTipsVisible(true);
    const std::vector<std::string> members = passes::expandPipeline(pipeline);
    const auto belongs = [&](const passes::PassInfo& pass) {
      return members.empty() || std::ranges::count(members, pass.id, passes::passIdOf) > 0;
    };
    for (const passes::PassInfo& pass : left) {
      const QString file = exampleFile(pass.id);
      if (!belongs(pass) || !QFile::exists(file)) continue;
      group->addAction(views::qt(pass.id), &document, [&document, file] { document.openExample(file); })
          ->setToolTip(views::qt(pass.summary));
    }
    std::erase_if(left, belongs);
  }
}

}  // namespace

void fillExamplesMenu(QMenu* menu, Workbench& bench) {
  QObject::connect(
      menu, &QMenu::aboutToShow, &bench, [menu, &bench] { listExamples(menu, bench.document()); },
      Qt::SingleShotConnection);
}

}  // namespace passlens::app
