#include "app/batch/CommandLine.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "runtime/Registry.h"

namespace passlens::app {
namespace {

struct DevicesCommand {
  void declare(CLI::App& /*command*/) {}

  void run(Report& report) const {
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
  line.add<DevicesCommand>("devices", "List the devices that back ends can run on");
}

}  // namespace passlens::app
