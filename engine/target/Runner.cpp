#include "engine/target/Runner.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/Npy.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/JsonValue.h"
#include "engine/outside/Process.h"
#include "engine/target/EmittedRunner.h"
#include "engine/target/RunnerScripts.h"
#include "engine/target/ShippedForm.h"

namespace passlens::engine {
namespace {

namespace fs = std::filesystem;
using RunnerJson = nlohmann::ordered_json;

constexpr int kRunnerProtocol = 1;

/// The library would wrap a negative number round, and cut a fraction off.
std::uint64_t wholeNumberIn(const nlohmann::json& value, const char* key) {
  const fs::path noFolder;
  return JsonValue(value, key, noFolder).count();
}

/// A saved file has the instructions in program order.
class InstrFinder {
public:
  explicit InstrFinder(const Model& model) {
    for (const Module& module : model.modules()) {
      for (const InstrId instr : programs_.emplace_back(module.program())) {
        for (const ObjectId result : objectsWritten(module, instr))
          producers_.try_emplace(module[result].name, module.id(), instr);
      }
    }
  }
  Location at(std::size_t subgraph, std::size_t index) const {
    require(subgraph < programs_.size() && index < programs_[subgraph].size(), "subgraph {} has no operator {}",
            subgraph, index);
    return {{static_cast<std::uint32_t>(subgraph)}, programs_[subgraph][index]};
  }
  Location producerOf(const std::string& tensor) const {
    const auto found = producers_.find(tensor);
    return found == producers_.end() ? Location() : Location{found->second.first, found->second.second};
  }

private:
  std::vector<std::vector<InstrId>> programs_;
  std::map<std::string, std::pair<ModuleId, InstrId>> producers_;
};

/// One job's files, and the reading of its reply.
class JobFolder {
public:
  JobFolder(const RunnerJob& job, const Target& target, fs::path folder) : job_(job), folder_(std::move(folder)) {
    create_directory(folder_);
    const fs::path model = folder_ / fmt::format("model.{}", nameOf(shippedFormat(job.model, target)));
    saveModel(job.model, model);
    request_ = {{"model", model},
                {"figures", job.wantsFigures},
                {"calls", RunnerJson::array()},
                {"log", log()},
                {"reply", reply()}};
    for (std::size_t call = 0; call < job.calls.size(); ++call) request_["calls"].push_back(writeCall(call));
  }

  const RunnerJson& request() const { return request_; }
  fs::path reply() const { return folder_ / "reply.json"; }

  RunnerReply read() const {
    RunnerReply reply = parseReply(readFile(this->reply()).text(), job_.model);
    for (std::size_t call = 0; call < job_.calls.size(); ++call) reply.outputs.push_back(readOutputs(call));
    return reply;
  }

  /// For a job during which the process ended.
  RunnerReply replyFrom(ProcessResult process) const {
    if (exists(log())) process.errors += readFile(log()).text();
    const bool hung = process.end == ProcessResult::End::TimedOut;
    const std::string said = hung ? "" : printable(process.lastWords().substr(0, 300));
    return {hung ? RunnerReply::End::Hung : RunnerReply::End::Aborted,
            fmt::format("the runtime {}{}{}", process.endText(), said.empty() ? "" : ": ", said),
            std::vector<OutputValues>(job_.calls.size())};
  }

private:
  fs::path log() const { return folder_ / "log.txt"; }
  fs::path tensorFile(std::size_t call, std::string_view side, std::size_t position) const {
    return folder_ / fmt::format("call_{}_{}_{}.npy", call, side, position);
  }

  RunnerJson writeCall(std::size_t index) const {
    const RunnerCall& call = job_.calls[index];
    const Module& module = job_.model[call.entry];
    const std::vector<Signature>& signatures = job_.model.info().signatures;
    auto signature = std::ranges::find(signatures, call.entry, &Signature::module);
    const bool isSigned = signature != signatures.end();
    const auto listOf = [&]<class Claim>(const std::vector<Id<Claim>>& claims, auto entries, std::string_view side) {
      RunnerJson list = RunnerJson::array();
      for (const Id<Claim> claim : claims) {
        std::string name = module[claim].name;
        for (const auto& entry :
             isSigned ? std::span((*signature).*entries) : std::span<const Signature::Entry<Claim>>()) {
          if (module[entry.arg].bag == module[claim].bag) name = entry.name;
        }
        list.push_back({{"name", name}, {"file", tensorFile(index, side, list.size())}});
      }
      return list;
    };
    for (std::size_t i = 0; i < call.inputs.size(); ++i)
      writeFile(tensorFile(index, "input", i), writeNpy(call.inputs[i]));
    return {{"subgraph", call.entry.value},
            {"signature", isSigned ? RunnerJson(signature->key) : RunnerJson()},
            {"reset", call.resetsState},
            {"inputs", listOf(module.inputs(), &Signature::inputs, "input")},
            {"outputs", listOf(module.outputs(), &Signature::outputs, "output")}};
  }

  OutputValues readOutputs(std::size_t call) const {
    const Module& module = job_.model[job_.calls[call].entry];
    OutputValues outputs;
    for (const OutputId id : module.outputs()) {
      const fs::path file = tensorFile(call, "output", outputs.size());
      std::optional<Tensor>& value = outputs.emplace_back();
      if (!exists(file)) continue;
      value = readNpy(readFile(file));
      if (isInteger(value->type)) value->quantization = module[id].quantization;
      // Some runtimes give a scalar one axis, and a runner on a board may not know the shape at all.
      if (module[id].isStatic() && module[id].count() == value->count()) value->shape = module[id].shape;
    }
    return std::ranges::any_of(outputs, &std::optional<Tensor>::has_value) ? outputs : OutputValues();
  }

  const RunnerJob& job_;
  fs::path folder_;
  RunnerJson request_;
};

nlohmann::json readAboutFile(const fs::path& file) try {
  return parseJson(readFile(file).text());
} catch (const InvalidInput&) {
  rethrowWithContext("the runner's `about` file breaks the protocol");
}

class RunnerProcess {
public:
  RunnerProcess(const Target& target, fs::path folder)
      : target_(target), folder_(std::move(folder)), words_(target.command) {
    if (!words_.empty()) return;
    for (const auto& [name, text] : runnerScripts()) writeFile(folder_ / name, text);
    words_ = {target.pythonInUse(),
              folder_ / std::ranges::find(knownTargets(), target.name, &KnownTarget::name)->script};
  }

  /// Its name and version, once it has run.
  const std::string& runtime() const { return runtime_; }

  ProcessResult run(std::span<const JobFolder> jobs, const std::stop_token& stop) {
    RunnerJson request{{"protocol", kRunnerProtocol}, {"target", target_.name},          {"float16", target_.float16},
                       {"threads", target_.threads},  {"about", folder_ / "about.json"}, {"jobs", RunnerJson::array()}};
    for (const JobFolder& job : jobs) request["jobs"].push_back(job.request());
    std::vector<std::string> words = words_;
    writeFile(words.emplace_back(folder_ / "request.json"),
              request.dump(1, ' ', false, RunnerJson::error_handler_t::replace));
    const ProcessResult process = start(words, stop);
    readAbout(process);
    return process;
  }

private:
  bool isOwn() const { return !target_.command.empty(); }

  ProcessResult start(std::span<const std::string> words, const std::stop_token& stop) const try {
    return runProcess(words, target_.timeoutSeconds, stop);
  } catch (const InvalidInput& error) {
    if (isOwn()) throw;
    unsupported("the target {} needs Python 3.10 or later, which PASSLENS_PYTHON can name: {}", target_.name,
                error.what());
  }

  void readAbout(const ProcessResult& process) {
    if (!exists(folder_ / "about.json")) {
      if (isOwn()) invalid("the runner wrote no `about` file; it {}", process.failureText());
      unsupported("the target {} does not start with {}, which {}", target_.name, printable(words_[0]),
                  process.failureText());
    }
    const nlohmann::json about = readAboutFile(folder_ / "about.json");
    runtime_ = printable(about.value("runtime", target_.name));
    if (!about.contains("unavailable")) return;
    const std::string why = printable(about["unavailable"].get<std::string>());
    if (isOwn() || !about.contains("package"))
      unsupported("the target {} cannot work here: {}", printable(target_.name), why);
    const std::array<std::string, 5> install{words_[0], "-m", "pip", "install", about["package"]};
    unsupported("the target {} is not installed ({}). To install it: {}", target_.name, why,
                printable(commandText(install)));
  }

  const Target& target_;
  fs::path folder_;
  std::vector<std::string> words_;
  std::string runtime_;
};

RunnerReply readReply(const JobFolder& job) try { return job.read(); } catch (const InvalidInput&) {
  rethrowWithContext("the runner's reply breaks the protocol");
}

}  // namespace

RunnerReply parseReply(std::string_view text, const Model& model) try {
  using Json = nlohmann::json;
  const Json json = parseJson(text);
  const auto textOf = [](const Json& object, const char* key) { return printable(trimmed(object.value(key, ""))); };
  const auto listOf = [&](const char* key) { return json.value(key, Json::array()).get<std::vector<Json>>(); };
  const auto countOf = [](const Json& object, const char* key) {
    return object.contains(key) ? std::optional<std::size_t>(wholeNumberIn(object[key], key)) : std::nullopt;
  };
  RunnerReply reply{.end = json.contains("error") ? RunnerReply::End::Refused : RunnerReply::End::Done,
                    .failure = textOf(json, "error"),
                    .accelerator = textOf(json, "accelerator"),
                    .host = textOf(json, "host"),
                    .mostPartitions = countOf(json, "most_partitions"),
                    .delegated = countOf(json, "delegated"),
                    .device = textOf(json, "device")};
  const InstrFinder finder(model);
  for (const Json& each : listOf("rejected")) {
    RunnerReply::Refusal& refusal =
        reply.refusals.emplace_back(RunnerReply::Refusal{{}, textOf(each, "kind"), textOf(each, "reason")});
    if (const auto index = countOf(each, "operator"))
      refusal.instr = finder.at(countOf(each, "subgraph").value_or(0), *index);
    if (each.contains("tensor")) refusal.instr = finder.producerOf(each["tensor"]);
    if (each.contains("tensor") && !refusal.instr.entity)
      refusal.kind = "the operator that gives " + quote(each["tensor"].get<std::string>());
    require(refusal.instr.entity || !refusal.kind.empty(), "an entry of `rejected` has no operator, tensor or kind");
  }
  for (const Json& each : listOf("partitions")) {
    RunnerReply::Partition partition{.place = textOf(each, "place")};
    for (const Json& index : each.at("operators")) {
      const Location instr = finder.at(countOf(each, "subgraph").value_or(0), wholeNumberIn(index, "operators"));
      partition.module = instr.module;
      partition.instrs.push_back(instr.entity.as<Instr>());
    }
    if (!partition.instrs.empty()) reply.partitions.push_back(std::move(partition));
  }
  for (const auto& [name, value] : json.value("figures", Json::object()).get<std::map<std::string, double>>())
    reply.figures[printable(name)] = value;
  for (const Json& each : listOf("arena_parts"))
    reply.arenaParts.emplace_back(textOf(each, "name"), wholeNumberIn(each.at("bytes"), "bytes"));
  return reply;
} catch (const nlohmann::json::exception& error) {
  invalid("{}", printable(error.what()));
}

RunnerAnswers askRunner(const Target& target, std::span<const RunnerJob> jobs, const std::stop_token& stop) try {
  if (target.family == TargetFamily::Cpp) return askEmittedProgram(target, jobs, stop);
  const ScratchFolder scratch;
  RunnerProcess runner(target, scratch.path());
  std::vector<JobFolder> folders;
  folders.reserve(jobs.size());
  for (const RunnerJob& job : jobs) {
    throwIfStopped(stop);
    folders.emplace_back(job, target, scratch.path() / fmt::format("job_{}", folders.size()));
  }

  std::vector<RunnerReply> replies;
  do {
    const std::size_t first = replies.size();
    const ProcessResult process = runner.run(std::span(folders).subspan(first), stop);
    while (replies.size() < folders.size() && exists(folders[replies.size()].reply()))
      replies.push_back(readReply(folders[replies.size()]));
    // A later job may only have run into the time limit, or into what an earlier one broke. It gets another process.
    if (replies.size() > first || first == folders.size()) continue;
    require(!process.succeeded(), "the runner ended without a reply");
    replies.push_back(folders[first].replyFrom(process));
  } while (replies.size() < folders.size());
  return {runner.runtime(), std::move(replies)};
} catch (const RunnerJson::exception& error) {
  invalid("the runner's reply breaks the protocol: {}", printable(error.what()));
}

}  // namespace passlens::engine
