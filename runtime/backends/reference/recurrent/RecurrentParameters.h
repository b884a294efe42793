// The parameters of the recurrent loops, for the reference back end and the emitter alike. They point at the call's
// weights.
#pragma once

#include "core/ops/shapes/Recurrence.h"
#include "runtime/loops/FloatRecurrence.h"
#include "runtime/loops/IntegerRecurrence.h"

namespace passlens::runtime::reference::recurrent {

inline loops::Sequence sequenceOf(const shapes::Recurrence& pass) {
  return {pass.steps(), pass.batches(), pass.timeMajor, pass.backward};
}

/// Whether it is the integer LSTM whose products are 16 bits wide.
bool takesWideLstm(const OpCall& call);
loops::IntegerLstm integerLstmOf(const OpCall& call, const shapes::Recurrence& pass);
loops::IntegerSvdf integerSvdfOf(const OpCall& call);

/// Not for a hybrid one.
loops::FloatLstm<> floatLstmOf(const OpCall& call, const shapes::Recurrence& pass);
loops::FloatSvdf floatSvdfOf(const OpCall& call);

}  // namespace passlens::runtime::reference::recurrent
