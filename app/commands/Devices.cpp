#include "app/commands/CommandLine.h"
#include "app/commands/Targets.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/BackendRegistry.h"

namespace passlens::app {
namespace {

struct DevicesCommand {
  std::string python;

  void declare(CLI::App& command) { addPythonOption(command, python); }

  void listTargets(Report& report) const {
    const auto orNull = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    for (const auto& [name, summary, runtime, device, obstacle] : engine::findTargets(python, caller().stop)) {
      report.text += fmt::format("target {:14} {}{}\n", name, obstacle.empty() ? runtime : obstacle,
                                 device.empty() ? "" : " on " + device);
      report.json["targets"].push_back({{"name", name},
                                        {"summary", summary},
                                        {"available", obstacle.empty()},
                                        {"runtime", orNull(runtime)},
                                        {"device", orNull(device)},
                                        {"reason", orNull(obstacle)}});
    }
  }

  void run(Report& report) const {
    listTargets(report);
    Json& list = report.json["devices"] = Json::array();
    for (const runtime::DeviceInfo& device : runtime::listDevices()) {
      report.text +=
          fmt::format("{}  {}  ({}; {}; {}{})\n", list.size(), printable(device.name), device.type,
                      printable(device.driver), sizeText(device.memoryBytes), device.float16 ? "; float16" : "");
      list.push_back({{"name", device.name},
                      {"type", device.type},
                      {"driver", device.driver},
                      {"software", device.software},
                      {"float16", device.float16},
                      {"memory_bytes", device.memoryBytes}});
    }
  }
};

}  // namespace

void addDevicesCommand(CommandLine& line) {
  line.add<DevicesCommand>("devices", "List the targets that are installed, and the devices of the back ends");
}

}  // namespace passlens::app
