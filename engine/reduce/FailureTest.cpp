#include "engine/reduce/FailureTest.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/OutsideStep.h"
#include "engine/target/TargetComparison.h"

namespace passlens::engine {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

constexpr int kFailedStatus = 1;
constexpr int kBadInputStatus = 2;
constexpr int kUnsupportedStatus = 3;

/// Overrides by index and by name become overrides by the excerpt's own indices.
Words assignmentsFor(const passes::LoweringOptions& lowering, const Model& source, const Excerpt& excerpt) {
  Words assignments;
  for (const auto& [kind, backend] : lowering.byKind)
    assignments.push_back(fmt::format("{}={}", kind, nameOf(backend)));
  for (std::size_t copy = 0; copy < excerpt.sources.size(); ++copy) {
    const Module& module = source[excerpt.sources[copy]];
    const std::vector<InstrId> instrs = copy == 0 ? excerpt.part.instrs : module.program();
    for (std::size_t index = 0; index < instrs.size(); ++index) {
      std::optional<BackendId> backend;
      const std::vector<ObjectId> results = objectsWritten(module, instrs[index]);
      if (!results.empty() && lowering.byName.contains(module[results[0]].name))
        backend = lowering.byName.at(module[results[0]].name);
      for (const std::int32_t origin : module[instrs[index]].origins) {
        if (lowering.byIndex.contains({module.id(), origin})) backend = lowering.byIndex.at({module.id(), origin});
      }
      if (backend) assignments.push_back(fmt::format("{}:{}={}", copy, index, nameOf(*backend)));
    }
  }
  return assignments;
}

/// Only those that are not at their defaults.
void addOptions(const FailureTest& test, const Words& assignments, Words& words) {
  const auto addIf = [&](bool isWanted, std::initializer_list<std::string> more) {
    if (isWanted) words.insert(words.end(), more);
  };
  const RunOptions usual;
  const passes::LoweringOptions& lowering = test.run.lowering;
  std::string backends(nameOf(test.run.backend));
  if (lowering.fallbacks != usual.lowering.fallbacks) {
    for (const BackendId fallback : lowering.fallbacks) backends += fmt::format(",{}", nameOf(fallback));
  }
  addIf(backends != nameOf(usual.backend) || std::holds_alternative<BackendTest>(test.kind), {"--backend", backends});
  addIf(lowering.fallbacks.empty(), {"--no-fallback"});
  addIf(!assignments.empty(), {"--assign", join(assignments, ",")});
  addIf(lowering.scheduler == passes::SchedulerKind::Heft, {"--scheduler", "heft"});
  addIf(lowering.planner != usual.lowering.planner,
        {"--planner", lowering.planner == runtime::PlannerKind::Bump ? "bump" : "first-fit"});
  addIf(test.run.threads != usual.threads, {"--threads", std::to_string(test.run.threads)});
  addIf(!lowering.device.gpu.empty(), {"--gpu", lowering.device.gpu});
  const auto* peer = std::get_if<BackendTest>(&test.kind);
  // A smaller model may have lost the operators that were assigned to a device, and then the option is refused.
  RunOptions kept{
      .backend = test.run.backend,
      .lowering = {.fallbacks = lowering.fallbacks, .scheduler = lowering.scheduler, .device = lowering.device}};
  for (const BackendId device : runtime::deviceBackends()) {
    const auto namesIt = [&](const std::string& each) { return each.ends_with(nameOf(device)); };
    if (std::ranges::any_of(assignments, namesIt) || (peer && peer->against == device)) kept.backend = device;
  }
  addIf(asksForFloat16(kept), {"--float16"});
  addIf(test.tolerance != runtime::Tolerance(), {"--rtol", fmt::format("{}", test.tolerance.relative)});
  addIf(test.tolerance.absolute.has_value(), {"--atol", fmt::format("{}", test.tolerance.absolute.value_or(0))});
  addIf(test.stateSteps != kUsualStateSteps, {"--state-steps", std::to_string(test.stateSteps)});
  for (const std::filesystem::path& plugin : test.plugins) addIf(true, {"--load-pass", plugin});
  for (const std::string& step : test.steps) addIf(true, {"--step", step});
}

/// Indices, sizes and addresses change as a model shrinks, while the failure stays the same.
std::string withoutNumbers(std::string_view text) {
  std::string rest;
  bool isInNumber = false;
  for (const unsigned char letter : text) {
    isInNumber = std::isdigit(letter) || (isInNumber && std::isalnum(letter));
    if (!isInNumber && (std::isalpha(letter) || letter >= 0x80)) rest += static_cast<char>(letter);
  }
  return rest;
}

void eraseAll(std::string& text, const std::string& part) {
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos;) text.erase(at, part.size());
}

/// `paths` differ from trial to trial, so they are no part of the signature.
Failure failureOfProcess(const ProcessResult& process, std::string_view name, std::span<const std::string> paths) {
  constexpr std::size_t kMostShown = 300;
  std::string said = process.end == ProcessResult::End::TimedOut ? "" : process.lastWords();
  const std::string message = fmt::format("{} {}{}{}", printable(name), process.endText(), said.empty() ? "" : ": ",
                                          printable(said.substr(0, kMostShown)));
  for (const std::string& path : paths) eraseAll(said, path);
  return {process.endText() + withoutNumbers(said), message};
}

std::optional<Failure> failureOf(const CommandTest& test, const ProcessResult& process,
                                 std::span<const std::string> paths) {
  const auto says = [&](const std::string& stream) { return stream.find(test.match) != std::string::npos; };
  if (test.status && (process.end != ProcessResult::End::Exited || process.code != *test.status)) return std::nullopt;
  if (!says(process.output) && !says(process.errors)) return std::nullopt;
  const bool isSpecified = test.status || !test.match.empty();
  if (process.succeeded() && !isSpecified) return std::nullopt;
  Failure failure = failureOfProcess(process, test.words.front(), paths);
  if (isSpecified) failure.signature = process.endText();
  return failure;
}

Failure failureOfPass(const Json& culprit, const PassTest& test) {
  const std::string message = culprit.at("message");
  const std::string firstLine = message.substr(0, message.find('\n'));
  Failure failure{.pass = culprit.at("pass")};
  if (culprit.at("failed").get<bool>()) {
    failure.message = firstLine;
    failure.signature = failure.pass + " fails: " + withoutNumbers(firstLine);
    return failure;
  }
  failure.message = fmt::format("after {}, {}", culprit.at("at").get<std::string>(), firstLine);
  failure.suspects = culprit.at("operators").get<Origins>();
  failure.isPinned = !failure.suspects.empty() && !test.takesAnyRewrite;
  if (!failure.suspects.empty()) failure.module = {culprit.at("subgraph").get<std::uint32_t>()};
  const bool moves = firstLine.find(" differs") != std::string::npos;
  failure.signature = failure.pass + (moves ? " moves values" : " breaks: " + withoutNumbers(firstLine));
  if (!failure.isPinned && !test.takesAnyRewrite && !isOutsideStep(failure.pass) && culprit.at("reason").is_string())
    failure.signature += withoutNumbers(culprit.at("reason").get<std::string>());
  return failure;
}

Failure failureOfComparison(const Json& comparison, std::string_view against) {
  Failure failure{"the results differ", fmt::format("the results are not those on {}", against)};
  const std::string reason = comparison.value("reason", "");
  const bool doesNotRun = reason.starts_with(kTargetFails);
  if (doesNotRun) failure = {withoutNumbers(reason), reason};
  const Json& worst = comparison.at("worst");
  if (!worst.is_object() || !worst.at("operator").is_number()) return failure;
  failure.module = {0};
  failure.suspects = {worst.at("operator").get<std::int32_t>()};
  if (doesNotRun) return failure;
  // In float16 nearly every operator is a little off, which must not pass for the overflow that is being reduced.
  if (std::ranges::any_of(worst.at("causes"), [](const Json& cause) {
        return cause.at("kind") == nameOf(compare::CauseKind::Float16Overflow);
      }))
    failure.signature += " by overflow";
  const double error = worst.at("own").at("max_error");
  if (error == 0) return failure;
  // JSON has the largest double in place of infinity.
  failure.message += fmt::format("; {} by itself is off by {:.3g}", worst.at("operator_name").get<std::string>(),
                                 error == std::numeric_limits<double>::max() ? INFINITY : error);
  return failure;
}

/// A plug-in may print something of its own first.
Json reportIn(std::string_view output) {
  const std::size_t start = output.rfind("{\n  \"schema_version\"");
  return Json::parse(output.substr(std::min(start, output.size())), nullptr, false);
}

}  // namespace

Words commandFor(const FailureTest& test, const Model& source, const Excerpt& excerpt) {
  if (const auto* own = std::get_if<CommandTest>(&test.kind)) {
    require(mentions(own->words, kModelPlaceholder), "the test command needs {} where the model's path is to go",
            kModelPlaceholder);
    return own->words;
  }
  const auto* passTest = std::get_if<PassTest>(&test.kind);
  Words words{test.program,
              "--batch",
              passTest ? "bisect" : "compare",
              std::string(kModelPlaceholder),
              "--input-dir",
              std::string(kDataPlaceholder)};
  if (passTest) {
    words.insert(words.end(), {"--pipeline", passTest->passes.empty() ? "none" : join(passTest->passes, ",")});
  } else if (const auto* asked = std::get_if<TargetTest>(&test.kind)) {
    const Target& target = asked->target;
    words.insert(words.end(), {target.command.empty() ? "--against" : "--runner",
                               target.command.empty() ? target.name : commandText(target.command)});
    if (target.float16) words.emplace_back("--float16");
    if (target.timeoutSeconds != Target().timeoutSeconds)
      words.insert(words.end(), {"--target-timeout", fmt::format("{}", target.timeoutSeconds)});
    if (!target.python.empty()) words.insert(words.end(), {"--python", target.python});
  } else {
    const auto& [against, pipeline] = std::get<BackendTest>(test.kind);
    words.insert(words.end(), {"--against", std::string(nameOf(against))});
    if (!pipeline.empty()) words.insert(words.end(), {"--pipeline", pipeline});
  }
  // A failure in another signature is not this one's.
  if (const std::string key = signatureOf(excerpt.model, {0}); !key.empty() && entriesOf(excerpt.model).size() > 1)
    words.push_back("--signature=" + key);
  addOptions(test, assignmentsFor(test.run.lowering, source, excerpt), words);
  return words;
}

Trial runTest(const FailureTest& test, std::span<const std::string> command, const std::filesystem::path& model,
              const std::filesystem::path& data, const std::stop_token& stop) {
  const auto* own = std::get_if<CommandTest>(&test.kind);
  Words words = withFiles(command, model, data);
  if (!own) words.emplace_back("--json");
  Trial trial{.process = runProcess(words, test.timeoutSeconds, stop)};
  const ProcessResult& process = trial.process;
  const std::array<std::string, 2> paths{model, data};
  if (own) {
    trial.failure = failureOf(*own, process, paths);
    return trial;
  }

  const Json report = reportIn(process.output);
  if (process.end != ProcessResult::End::Exited || (!report.is_object() && process.code != kBadInputStatus)) {
    trial.failure = failureOfProcess(process, words[2], paths);
  } else if (process.code == kFailedStatus && !report.contains("error")) {
    const auto* passTest = std::get_if<PassTest>(&test.kind);
    const auto* backends = std::get_if<BackendTest>(&test.kind);
    trial.failure = passTest ? failureOfPass(report.at("culprit"), *passTest)
                             : failureOfComparison(report, backends ? std::string(nameOf(backends->against))
                                                                    : std::get<TargetTest>(test.kind).target.title());
  }
  return trial;
}

void throwNoFailure(const FailureTest& test, const Trial& trial) {
  const ProcessResult& process = trial.process;
  if (const auto* own = std::get_if<CommandTest>(&test.kind)) {
    const std::string wanted = (own->status ? fmt::format(" with status {}", *own->status) : "") +
                               (own->match.empty() ? "" : " saying " + quote(own->match));
    invalid("there is nothing to reduce: the test must fail{} on the whole model, but it {}", wanted,
            process.failureText());
  }
  const Json report = reportIn(process.output);
  const std::string error = report.is_object() ? report.value("error", "") : "the trial " + process.failureText();
  if (process.code == kUnsupportedStatus)
    throw Unsupported(error.empty() ? "the model is not judged: " + report.value("reason", "") : error);
  if (!error.empty()) throw InvalidInput(error);
  throw NoFailure(fmt::format("there is nothing to reduce: {} beyond the tolerance on these inputs",
                              std::holds_alternative<PassTest>(test.kind) ? "no pass moves the outputs"
                              : std::holds_alternative<TargetTest>(test.kind)
                                  ? "the target does not differ from PassLens"
                                  : "the back ends do not differ"));
}

}  // namespace passlens::engine
