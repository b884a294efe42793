#include "engine/target/Target.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/outside/CommandWords.h"

namespace passlens::engine {
namespace {

constexpr KnownTarget ethosU(std::string_view name) {
  return {name, TargetFamily::EthosU, "Arm's NPU, as Vela compiles for it", "vela_runner.py", "fit-ethos-u"};
}

// Phones run the GPU in float16 unless told otherwise, so a model is always fitted to that.
constexpr auto kKnownTargets = std::to_array<KnownTarget>({
    {"litert", TargetFamily::Litert, "LiteRT on the CPU, with XNNPACK", "litert_runner.py", "fit-common"},
    {"litert-gpu", TargetFamily::LitertGpu, "LiteRT's GPU accelerator", "litert_gpu_runner.py", "fit-gpu-float16"},
    {"micro", TargetFamily::Micro, "TFLite Micro", "micro_runner.py", "fit-micro"},
    {"onert", TargetFamily::Onert, "Samsung ONE's runtime", "onert_runner.py", "fit-common"},
    {"cpp", TargetFamily::Cpp, "The C++ that `emit` writes", "", "fit-common"},
    ethosU("ethos-u55-32"),
    ethosU("ethos-u55-64"),
    ethosU("ethos-u55-128"),
    ethosU("ethos-u55-256"),
    ethosU("ethos-u65-256"),
    ethosU("ethos-u65-512"),
    ethosU("ethos-u85-128"),
    ethosU("ethos-u85-256"),
    ethosU("ethos-u85-512"),
    ethosU("ethos-u85-1024"),
    ethosU("ethos-u85-2048"),
});

}  // namespace

std::span<const KnownTarget> knownTargets() { return kKnownTargets; }

std::string_view Target::fitPipeline() const {
  const auto* known = std::ranges::find(kKnownTargets, family, &KnownTarget::family);
  return known == kKnownTargets.end() ? "fit-common" : known->fitPipeline;
}

std::string Target::pythonInUse() const {
  const char* chosen = std::getenv("PASSLENS_PYTHON");
  return chosen && *chosen ? chosen : python.empty() ? "python3" : python;
}

std::string Target::title() const { return printable(name) + (float16 ? " in float16" : ""); }

bool isTargetName(std::string_view name) { return std::ranges::count(kKnownTargets, name, &KnownTarget::name) > 0; }

Target targetNamed(std::string_view name) {
  const auto* known = std::ranges::find(kKnownTargets, name, &KnownTarget::name);
  if (known == kKnownTargets.end()) {
    invalid("there is no target {}; there are {}", quote(name),
            join(kKnownTargets, ", ", [](const KnownTarget& each) { return each.name; }));
  }
  return {std::string(name), known->family};
}

Target targetWithRunner(std::string_view command) {
  std::vector<std::string> words = splitCommand(command);
  // In `python3 board.py`, the script says more than the program does.
  const bool hasScript = words.size() > 1 && std::filesystem::path(words[1]).has_extension();
  return {std::filesystem::path(words[hasScript]).filename().string(), TargetFamily::Own, std::move(words)};
}

}  // namespace passlens::engine
