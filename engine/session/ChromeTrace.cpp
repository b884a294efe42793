#include "engine/session/ChromeTrace.h"

#include <nlohmann/json.hpp>

#include "core/ir/Naming.h"

namespace passlens::engine {

std::string chromeTrace(const RunResult& result) {
  using Json = nlohmann::ordered_json;
  Json events = Json::array();
  for (const BackendId backend : allBackends()) {
    events.push_back({{"name", "thread_name"},
                      {"ph", "M"},
                      {"pid", 0},
                      {"tid", backend.value},
                      {"args", {{"name", nameOf(backend)}}}});
  }
  for (const InstrProfile& row : result.profile) {
    const Module& module = result.lowered[row.instr.module];
    const InstrId instr = row.instr.entity.as<Instr>();
    events.push_back({{"name", instrName(module, instr)},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", module[instr].backend->value},
                      {"ts", 1e3 * row.startMilliseconds},
                      {"dur", 1e3 * row.milliseconds},
                      {"args", {{"instruction", describe(module, instr)}, {"kernel", row.kernel}}}});
  }
  return Json{{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}}.dump(1, ' ', false,
                                                                                  Json::error_handler_t::replace);
}

}  // namespace passlens::engine
