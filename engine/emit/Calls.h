// The C++ for each family of operators. All throw Unsupported, with the reason, for what they cannot write.
#pragma once

#include "engine/emit/CallWriter.h"

namespace passlens::engine::emitter {

void writeInstr(CallWriter& writer);

void writeConvolution(CallWriter& writer);
void writeMatrixProduct(CallWriter& writer);
void writePool(CallWriter& writer);

void writeUnary(CallWriter& writer);
void writeConversion(CallWriter& writer);
void writeBinary(CallWriter& writer);

void writeSoftmax(CallWriter& writer);
void writeReduction(CallWriter& writer);
void writeArgExtreme(CallWriter& writer);
void writeResize(CallWriter& writer);
void writeDetection(CallWriter& writer);

/// A Copy or a Shuffle.
void writeMove(CallWriter& writer);
void writeViews(CallWriter& writer);
void writeJoin(CallWriter& writer);
void writePad(CallWriter& writer);
void writeGather(CallWriter& writer);
void writeSelect(CallWriter& writer);

void writeLstm(CallWriter& writer);
void writeSvdf(CallWriter& writer);
void writeVariableAccess(CallWriter& writer);
/// The name under which the listing has the resource variable of a handle.
std::string variableNameOf(const Module& module, ObjectId handle);

/// Of a stored value with one scale: a loops::Dequantizer.
std::string dequantizerOf(const TensorSpec& tensor);

}  // namespace passlens::engine::emitter
