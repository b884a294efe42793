#include "engine/target/EmittedRunner.h"

#include <cstdlib>

#include "core/formats/Files.h"
#include "core/ir/GlobalData.h"
#include "core/ir/Naming.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/emit/Project.h"
#include "engine/outside/Process.h"
#include "engine/session/Session.h"
#include "engine/timeline/Timeline.h"

namespace passlens::engine {
namespace {

std::vector<std::string> compilerCommand() {
  const char* chosen = std::getenv("CXX");
  return splitCommand(chosen && *chosen ? chosen : "c++");
}

std::string compilerVersion(const Target& target, const std::stop_token& stop) try {
  std::vector<std::string> words = compilerCommand();
  words.emplace_back("--version");
  const ProcessResult process = runProcess(words, target.timeoutSeconds, stop);
  require(process.succeeded(), "it {}", process.failureText());
  return printable(process.output.substr(0, process.output.find('\n')));
} catch (const InvalidInput& error) {
  unsupported("the target cpp needs a C++ compiler, which CXX can name: {}", error.what());
}

/// The program of one entry of a job.
class BuiltProgram {
public:
  BuiltProgram(const Target& target, const RunnerJob& job, RunnerReply& reply, const std::stop_token& stop)
      : target_(target), job_(job), reply_(reply), stop_(stop) {}

  void run(const passes::PipelineOptions& options) {
    const Timeline optimised = runPipeline(job_.model, "optimize", options, Verification::FirstAndLast, stop_);
    program_ = emitter::writeProgram(optimised.result(), options, stop_);
    if (!program_.refusals.empty()) return refuse();
    reply_.figures["arena_bytes"] = std::max<double>(reply_.figures["arena_bytes"], program_.arenaBytes);
    reply_.figures["global_data_bytes"] = GlobalData(program_.lowered).size();

    // State lasts as long as a process does.
    std::vector<std::vector<std::size_t>> processes;
    for (std::size_t call = 0; call < job_.calls.size(); ++call) {
      if (job_.calls[call].entry != options.entry) continue;
      if (processes.empty() || job_.calls[call].resetsState) processes.emplace_back();
      processes.back().push_back(call);
    }
    if (processes.empty()) return;
    build();
    for (const std::vector<std::size_t>& calls : processes) {
      if (reply_.end == RunnerReply::End::Done) makeCalls(calls);
    }
  }

private:
  void refuse() {
    reply_.end = RunnerReply::End::Refused;
    for (const Diagnostic& refusal : program_.refusals) {
      if (reply_.failure.empty()) reply_.failure = refusal.message;
      if (job_.model[refusal.where.module].position(refusal.where.entity.as<Instr>()))
        reply_.refusals.push_back({refusal.where, "", refusal.message, true});
    }
  }

  bool succeeds(std::span<const std::string> words, std::string_view what) {
    const ProcessResult process = runProcess(words, target_.timeoutSeconds, stop_);
    if (process.succeeded()) return true;
    reply_.end = process.end == ProcessResult::End::TimedOut ? RunnerReply::End::Hung : RunnerReply::End::Aborted;
    reply_.failure = fmt::format("{} {}", what, printable(process.failureText()));
    return false;
  }

  void build() {
    const std::vector<emitter::ProjectFile> files = emitter::projectFilesOf(program_, "model");
    emitter::saveProject(files, folder_.path());
    std::vector<std::string> words = compilerCommand();
    words.insert(words.end(),
                 {"-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", "-ffp-contract=off", "-o", executable()});
    for (const emitter::ProjectFile& file : files) {
      if (file.path.ends_with(".cpp")) words.push_back(folder_.path() / file.path);
    }
    succeeds(words, "the compiler");
  }

  std::string executable() const { return folder_.path() / "program"; }
  std::string fileOf(std::size_t call, std::string_view side, std::size_t position) const {
    return folder_.path() / fmt::format("{}_{}_{}", call, side, position);
  }

  void makeCalls(std::span<const std::size_t> calls) {
    std::vector<std::string> words{executable()};
    for (const std::size_t call : calls) {
      for (std::size_t i = 0; const Tensor& input : job_.calls[call].inputs)
        writeFile(words.emplace_back(fileOf(call, "input", i++)), input.data.text());
      for (std::size_t i = 0; i < program_.outputs.size(); ++i) words.push_back(fileOf(call, "output", i));
    }
    if (!succeeds(words, "the program")) return;
    for (const std::size_t call : calls) {
      for (std::size_t i = 0; const emitter::Program::Port& port : program_.outputs)
        reply_.outputs[call].emplace_back(Tensor{port.arg, readFile(fileOf(call, "output", i++))});
    }
  }

  const Target& target_;
  const RunnerJob& job_;
  RunnerReply& reply_;
  const std::stop_token& stop_;
  emitter::Program program_;
  ScratchFolder folder_;
};

}  // namespace

RunnerAnswers askEmittedProgram(const Target& target, std::span<const RunnerJob> jobs, const std::stop_token& stop) {
  RunnerAnswers answers{"C++ built by " + compilerVersion(target, stop)};
  for (const RunnerJob& job : jobs) {
    RunnerReply& reply = answers.replies.emplace_back();
    reply.outputs.resize(job.calls.size());
    std::map<ModuleId, std::span<const Tensor>> entries;
    for (const RunnerCall& call : job.calls) entries.try_emplace(call.entry, call.inputs);
    if (entries.empty()) entries[{0}];
    try {
      for (const auto& [entry, inputs] : entries)
        BuiltProgram(target, job, reply, stop).run(pipelineOptionsFor({.entry = entry}, inputs));
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      reply.end = RunnerReply::End::Refused;
      reply.failure = printable(error.what());
    }
  }
  return answers;
}

}  // namespace passlens::engine
