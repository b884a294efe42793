// Reads pipelines: `optimize, quantize-weights(min_elements=1024, except="a, b"), lower`.
#include <algorithm>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/pipelines/AddedPasses.h"
#include "passes/pipelines/Registry.h"

namespace passlens::passes {
namespace {

class PipelineReader {
public:
  explicit PipelineReader(std::string_view text) : rest_(text) {}

  void readInto(std::vector<PipelineStep>& steps) {
    for (skip(", "); !rest_.empty(); skip(", ")) {
      // An outside step is named after its file, which may have brackets: `model(1).tflite`.
      const std::string_view whole = rest_.substr(0, rest_.find_first_of(", "));
      const bool hasArguments = whole.find('(') != std::string_view::npos && !isTaken(whole);
      const std::string_view name = takeUntil(hasArguments ? "(" : ", ");
      const std::span<const PipelineInfo> pipelines = allPipelines();
      if (const auto named = std::ranges::find(pipelines, name, &PipelineInfo::name); named != pipelines.end()) {
        require(!hasArguments, "{} is a pipeline, and only a pass takes arguments", name);
        PipelineReader(named->steps).readInto(steps);
        continue;
      }
      require(!name.empty(), "arguments must follow their pass with no space between: NAME(KEY=VALUE)");
      const Pass& pass = passNamed(name);
      steps.emplace_back(pass, hasArguments ? readArguments(pass) : pass.arguments());
    }
  }

private:
  void skip(std::string_view letters) { rest_.remove_prefix(std::min(rest_.find_first_not_of(letters), rest_.size())); }

  std::string_view takeUntil(std::string_view letters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(letters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(char mark) {
    skip(" ");
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  PassArguments readArguments(const Pass& pass) try {
    PassArguments arguments = pass.arguments();
    accept('(');
    while (!accept(')')) {
      require(!rest_.empty(), "its arguments lack the closing )");
      const std::string_view key = takeUntil("=,) ");
      require(accept('='), "{} is not of the form KEY=VALUE", quote(key));
      arguments.set(key, accept('"') ? readQuoted() : std::string(takeUntil(",) ")));
      if (accept(',')) continue;
      require(rest_.empty() || rest_.starts_with(')'),
              "a comma must follow the value of {}; put a value with spaces in double quotes", key);
    }
    return arguments;
  } catch (const InvalidInput&) {
    rethrowWithContext(pass.id());
  }

  /// A backslash lets the next character stand for itself.
  std::string readQuoted() {
    std::string value;
    for (; !rest_.starts_with('"'); rest_.remove_prefix(1)) {
      if (rest_.starts_with('\\')) rest_.remove_prefix(1);
      require(!rest_.empty(), "a value lacks its closing quote");
      value += rest_.front();
    }
    rest_.remove_prefix(1);
    return value;
  }

  std::string_view rest_;
};

}  // namespace

std::vector<PipelineStep> parsePipeline(std::string_view pipeline) {
  std::vector<PipelineStep> steps;
  PipelineReader(pipeline).readInto(steps);
  return steps;
}

std::vector<std::string> expandPipeline(std::string_view pipeline) {
  std::vector<std::string> steps;
  for (const PipelineStep& step : parsePipeline(pipeline))
    steps.push_back(std::string(step.id()) + step.arguments().spelling());
  return steps;
}

std::string_view passIdOf(std::string_view step) {
  const std::size_t bracket = step.find('(');
  return bracket == std::string_view::npos || isTaken(step) ? step : step.substr(0, bracket);
}

}  // namespace passlens::passes
