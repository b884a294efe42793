// Operators with state: LSTMs, SVDFs and resource variables.
#include "core/ir/Queries.h"
#include "engine/emit/Calls.h"
#include "runtime/backends/reference/recurrent/RecurrentParameters.h"

namespace passlens::engine::emitter {
namespace {

namespace recurrent = runtime::reference::recurrent;

std::size_t slotOf(const OpCall& call, const TensorRef* operand) { return operand - call.inputs.data(); }

std::string stateIn(CallWriter& writer, std::size_t slot) {
  if (writer.module[writer.module[writer.operation->input(slot)].bag].role != BagRole::Variable)
    unsupported("its state is not a variable");
  return writer.input(slot);
}

std::string squashingLiteral(loops::Squashing squashing) {
  constexpr std::array kNames{"None", "ReLU", "ReLU6", "ReLUN1To1", "Tanh", "SignBit", "Logistic"};
  return fmt::format("loops::Squashing::{}", kNames[static_cast<std::size_t>(squashing)]);
}

std::string integerLstm(CallWriter& writer, const shapes::Recurrence& pass) {
  const loops::IntegerLstm lstm = recurrent::integerLstmOf(writer.call, pass);
  const auto at = [&](const void* address) { return writer.constantAt(address); };
  const std::string gates = join(lstm.gates, ", ", [&](const loops::IntegerGate& gate) {
    return braced(at(gate.inputWeights), at(gate.recurrentWeights), at(gate.peephole), at(gate.layerNorm),
                  at(gate.bias), gate.ofInput, gate.ofHidden, gate.ofCell, gate.ofNorm, gate.leastVariance);
  });
  writer.include("IntegerRecurrence.h");
  return "loops::IntegerLstm" + braced(named("inputs", lstm.inputs), named("cells", lstm.cells),
                                       named("units", lstm.units), braced(gates), at(lstm.projection),
                                       at(lstm.projectionBias), lstm.toShown, lstm.toHidden, lstm.inputZeroPoint,
                                       lstm.hiddenZeroPoint, lstm.shownZeroPoint,
                                       named("cellExponent", lstm.cellExponent), lstm.cellLimit, lstm.projectionLimit);
}

std::string floatLstm(CallWriter& writer, const shapes::Recurrence& pass) {
  const loops::FloatLstm<> lstm = recurrent::floatLstmOf(writer.call, pass);
  const auto matrix = [&](const loops::FloatMatrix& each) {
    return braced(writer.constantAt(each.weights), each.isDiagonal);
  };
  const std::string gates = join(lstm.gates, ", ", [&](const loops::FloatGate<loops::FloatMatrix>& gate) {
    return braced(matrix(gate.input), matrix(gate.aux), matrix(gate.recurrent), matrix(gate.peephole),
                  writer.constantAt(gate.bias), writer.constantAt(gate.layerNorm));
  });
  writer.include("FloatRecurrence.h");
  return "loops::FloatLstm<>" + braced(named("inputs", lstm.inputs), lstm.auxInputs, named("cells", lstm.cells),
                                       named("units", lstm.units), braced(gates), matrix(lstm.projection),
                                       writer.constantAt(lstm.projectionBias), squashingLiteral(lstm.squashing),
                                       lstm.cellLimit, lstm.projectionLimit);
}

bool hasOnlyFloats(const OpCall& call) {
  return std::ranges::all_of(call.inputs,
                             [](const TensorRef& input) { return !input || input.type == ElementType::Float32; });
}

}  // namespace

void writeLstm(CallWriter& writer) {
  const OpCall& call = writer.call;
  writer.needTypes(!shapes::isBasicLstm(call) && (hasOnlyFloats(call) || recurrent::takesWideLstm(call)));
  const shapes::Recurrence pass = shapes::recurrencesOf(call)[0];
  for (const TensorRef& input : call.inputs) {
    if (input && !input.constant && &input != pass.input && &input != pass.hidden && &input != pass.cell)
      unsupported("its weights are not constant");
  }
  const loops::Sequence sequence = recurrent::sequenceOf(pass);
  writer.invoke("Sequence.h", "runLstm",
                braced(named("steps", sequence.steps), sequence.batches, sequence.isTimeMajor, sequence.isBackward),
                hasOnlyFloats(call) ? floatLstm(writer, pass) : integerLstm(writer, pass),
                writer.input(slotOf(call, pass.input)), stateIn(writer, slotOf(call, pass.hidden)),
                stateIn(writer, slotOf(call, pass.cell)),
                writer.scratch(cppType(pass.cell->type), 4 * pass.cells() * bytesOf(pass.cell->type)), writer.output());
}

void writeSvdf(CallWriter& writer) {
  const OpCall& call = writer.call;
  const bool isReal = hasOnlyFloats(call);
  writer.needTypes(isReal || !isFloat(call.output().type));
  std::string svdf;
  if (isReal) {
    const loops::FloatSvdf s = recurrent::floatSvdfOf(call);
    svdf = writer.define("loops::FloatSvdf", braced(s.inputs, named("filters", s.filters), named("memory", s.memory),
                                                    s.units, squashingLiteral(s.squashing)));
  } else {
    const loops::IntegerSvdf s = recurrent::integerSvdfOf(call);
    svdf = writer.define("loops::IntegerSvdf",
                         braced(s.inputs, named("filters", s.filters), named("memory", s.memory), s.units, s.toState,
                                s.toOutput, s.inputZeroPoint, s.stateZeroPoint, s.outputZeroPoint));
  }
  writer.invoke(isReal ? "FloatRecurrence.h" : "IntegerRecurrence.h", "ageMemory", stateIn(writer, 4),
                call.input(4).count());
  const auto weights = [&](std::size_t slot) {
    return isReal ? "loops::FloatMatrix" + braced(writer.input(slot), false) : writer.input(slot);
  };
  const std::string features = isReal ? ", " + writer.scratch("float", call.input(2).dim(0) * sizeof(float)) : "";
  for (std::int64_t batch = 0; batch < call.output().dim(0); ++batch) {
    writer.say(fmt::format("{}.step({}{}, {});", svdf,
                           listOf(writer.inputFrom(0, batch * call.input(0).dim(-1)), weights(1), weights(2),
                                  writer.input(3, isReal ? ElementType::Float32 : ElementType::Int32),
                                  writer.inputFrom(4, batch * call.input(2).count())),
                           features, writer.output(0, batch * call.output().dim(1))));
  }
}

std::string variableNameOf(const Module& module, ObjectId handle) {
  const std::optional<Operation> source = matchOperation(module, producer(module, handle));
  if (!source || source->kind != OpKind::VarHandle) unsupported("which variable it means is known only at run time");
  return fmt::format("variable {} {}", quote(source->attributes.text("container")),
                     quote(source->attributes.text("shared_name")));
}

void writeVariableAccess(CallWriter& writer) {
  const bool assigns = writer.call.kind == OpKind::AssignVariable;
  const std::int64_t bytes = bytesIn(assigns ? writer.call.input(1) : writer.call.output());
  const std::string variable = writer.variable(variableNameOf(writer.module, writer.operation->input(0)), bytes);
  writer.say(fmt::format("std::memcpy({});", assigns ? listOf(variable, writer.input(1), bytes)
                                                     : listOf(writer.output(), variable, bytes)));
}

}  // namespace passlens::engine::emitter
