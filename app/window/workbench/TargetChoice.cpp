#include "app/window/workbench/TargetChoice.h"

namespace passlens::app {

std::vector<engine::Target> TargetChoice::comparable() const {
  std::vector<engine::Target> targets;
  for (const engine::KnownTarget& known : engine::knownTargets()) {
    const engine::Target target = withPython(engine::targetNamed(known.name));
    if (target.computesValues()) targets.push_back(target);
    if (target.heedsFloat16()) targets.emplace_back(target).float16 = true;
  }
  if (chosen_ && !chosen_->command.empty()) targets.push_back(*chosen_);
  return targets;
}

}  // namespace passlens::app
