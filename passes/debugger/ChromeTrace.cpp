#include "passes/debugger/ChromeTrace.h"

#include <nlohmann/json.hpp>

#include "core/ir/Naming.h"

namespace passlens::passes {

std::string chromeTrace(const RunResult& result) {
  using Json = nlohmann::ordered_json;
  Json events = Json::array();
  for (const BackendKind backend : kAllBackends) {
    events.push_back(
        {{"name", "thread_name"}, {"ph", "M"}, {"pid", 0}, {"tid", backend}, {"args", {{"name", nameOf(backend)}}}});
  }
  for (const InstrProfile& row : result.profile) {
    const Module& module = result.lowered[row.instr.module];
    const InstrId instr = row.instr.entity.as<Instr>();
    events.push_back({{"name", instrName(module, instr)},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", *module[instr].backend},
                      {"ts", 1e3 * row.startMilliseconds},
                      {"dur", 1e3 * row.milliseconds},
                      {"args", {{"instruction", describe(module, instr)}, {"kernel", row.kernel}}}});
  }
  return Json{{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}}.dump(1, ' ', false,
                                                                                  Json::error_handler_t::replace);
}

}  // namespace passlens::passes
