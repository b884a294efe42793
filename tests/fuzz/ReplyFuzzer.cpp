// A runner's reply, and the partitions and texts that follow from it. No process is started.
#include "engine/target/Partitions.h"
#include "engine/target/TargetText.h"
#include "tests/fuzz/Exercise.h"

namespace {

using namespace passlens;

constexpr std::string_view kModel = R"(module {
  input %x: f32[4]
  %a: f32[4] = ReLU(%x)
  %b: f32[4] = Neg(%a)
  %c: f32[4] = Abs(%a)
  %y: f32[4] = Add(%b, %c)
  output %y
}
module {
  input %x: f32[4]
  %z: f32[4] = Tanh(%x)
  output %z
})";

void exerciseReply(const engine::RunnerReply& reply, const Model& model) {
  engine::TargetReport report{.model = model, .runs = reply.end == engine::RunnerReply::End::Done};
  for (const engine::RunnerReply::Refusal& refusal : reply.refusals) {
    if (refusal.instr.entity) report.rejected.push_back({refusal.instr, refusal.reason});
  }
  report.partitions = partitionsOf(model, reply, report.rejected, "mine");
  report.transfers = transfersBetween(model, report.partitions);
  report.summary();
  partitionsText(report);
  transfersText(report);
  groupedRejections(report);
  for (const auto& [name, value] : reply.figures) engine::figureText(name, value);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Model kShipped = fuzz::soundModel(kModel);
  fuzz::attempt([&] { exerciseReply(engine::parseReply(fuzz::exactCopy({data, size}).text(), kShipped), kShipped); });
  return 0;
}
