// PassLens's side of the protocol in docs/runner-protocol.md.
#pragma once

#include <map>
#include <stop_token>

#include "engine/session/RunResult.h"
#include "engine/target/Target.h"

namespace passlens::engine {

struct RunnerCall {
  ModuleId entry{0};
  std::vector<Tensor> inputs;
  bool resetsState = false;
};

struct RunnerJob {
  Model model;  ///< As shippedForm() gives it.
  std::vector<RunnerCall> calls;
  bool wantsFigures = false;
};

struct RunnerReply {
  enum class End : std::uint8_t { Done, Refused, Aborted, Hung };

  /// A runner names an operator as well as its runtime lets it.
  struct Refusal {
    Location instr;    ///< No entity if only the kind is known.
    std::string kind;  ///< As a file spells it: GATHER_ND.
    std::string reason;
    bool isOfTheKind = false;  ///< A loop or a branch would be refused whatever it called.
  };
  struct Partition {
    ModuleId module;
    std::string place;
    std::vector<InstrId> instrs;
  };

  End end = End::Done;
  std::string failure;                ///< Unless it is Done. All texts here are printable.
  std::vector<OutputValues> outputs;  ///< For each call. Empty for one that was not made.
  std::vector<Refusal> refusals;

  std::vector<Partition> partitions;  ///< If the runtime tells them.
  std::string accelerator;  ///< Where the operators run that were not refused, if those that were still run elsewhere.
  std::string host;         ///< Where the others run.
  std::optional<std::size_t> mostPartitions;  ///< The accelerator takes only so many, the largest.
  std::optional<std::size_t> delegated;       ///< How many operators it says that it took.

  std::string device;
  std::map<std::string, double> figures;
  std::vector<std::pair<std::string, std::uint64_t>> arenaParts;
};

/// What the text of a reply file says about this model, which is all but the outputs. Throws InvalidInput.
RunnerReply parseReply(std::string_view text, const Model& model);

struct RunnerAnswers {
  std::string runtime;  ///< Its name and version.
  std::vector<RunnerReply> replies;
};

/// Gives all jobs to one process, and starts another whenever the runtime ends it. Throws Unsupported if the target is
/// not installed or cannot work here, InvalidInput for a runner that breaks the protocol, and Cancelled.
RunnerAnswers askRunner(const Target& target, std::span<const RunnerJob> jobs, const std::stop_token& stop = {});

}  // namespace passlens::engine
