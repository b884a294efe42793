// The shape rules that Operators.def names. Each is a ShapeRule.
#pragma once

#include "core/ops/OperatorTable.h"

namespace passlens::shapes {

constexpr ShapeRule unknown = nullptr;

// NumericRules.cpp
InferredShapes same(const OpCall& call);
InferredShapes allAlike(const OpCall& call);
InferredShapes broadcast(const OpCall& call);
InferredShapes select(const OpCall& call);
InferredShapes biasAdd(const OpCall& call);
InferredShapes lastAxis(const OpCall& call);
InferredShapes sameImage(const OpCall& call);
InferredShapes instanceNorm(const OpCall& call);
InferredShapes rmsNorm(const OpCall& call);
InferredShapes rope(const OpCall& call);
InferredShapes convolution(const OpCall& call);
InferredShapes depthwise(const OpCall& call);
InferredShapes transposedConvolution(const OpCall& call);
InferredShapes convolution3D(const OpCall& call);
InferredShapes fullyConnected(const OpCall& call);
InferredShapes batchMatMul(const OpCall& call);
InferredShapes pool(const OpCall& call);
InferredShapes mediaPipePool(const OpCall& call);
InferredShapes resize(const OpCall& call);
InferredShapes reduce(const OpCall& call);
InferredShapes reduceWindow(const OpCall& call);
InferredShapes argReduce(const OpCall& call);
InferredShapes cumsum(const OpCall& call);

// MovementRules.cpp
InferredShapes reshape(const OpCall& call);
InferredShapes squeeze(const OpCall& call);
InferredShapes expandDims(const OpCall& call);
InferredShapes bitcast(const OpCall& call);
InferredShapes view(const OpCall& call);
InferredShapes concatenation(const OpCall& call);
InferredShapes pack(const OpCall& call);
InferredShapes pad(const OpCall& call);
InferredShapes mirrorPad(const OpCall& call);
InferredShapes spaceToBatch(const OpCall& call);
InferredShapes batchToSpace(const OpCall& call);
InferredShapes reverseSequence(const OpCall& call);
InferredShapes updateSlice(const OpCall& call);
InferredShapes matrixDiag(const OpCall& call);
InferredShapes matrixSetDiag(const OpCall& call);

// IndexingRules.cpp
InferredShapes gather(const OpCall& call);
InferredShapes gatherND(const OpCall& call);
InferredShapes scatterND(const OpCall& call);
InferredShapes sparseToDense(const OpCall& call);
InferredShapes oneHot(const OpCall& call);
InferredShapes embedding(const OpCall& call);
InferredShapes sparseEmbedding(const OpCall& call);
InferredShapes sortedLookup(const OpCall& call);
InferredShapes segments(const OpCall& call);
InferredShapes unsortedSegments(const OpCall& call);
InferredShapes stablehloGather(const OpCall& call);
InferredShapes stablehloScatter(const OpCall& call);

// OtherRules.cpp
InferredShapes whenRun(const OpCall& call);
InferredShapes noResult(const OpCall& call);
InferredShapes scalar(const OpCall& call);
InferredShapes single(const OpCall& call);
InferredShapes shapeOf(const OpCall& call);
InferredShapes broadcastArgs(const OpCall& call);
InferredShapes givenShape(const OpCall& call);
InferredShapes range(const OpCall& call);
InferredShapes multinomial(const OpCall& call);
InferredShapes randomBits(const OpCall& call);
InferredShapes topK(const OpCall& call);
InferredShapes bucketize(const OpCall& call);
InferredShapes suppression(const OpCall& call);
InferredShapes detection(const OpCall& call);
InferredShapes rfft2D(const OpCall& call);
InferredShapes lshProjection(const OpCall& call);
InferredShapes tableFind(const OpCall& call);
InferredShapes tableImport(const OpCall& call);

// RecurrentRules.cpp
InferredShapes recurrent(const OpCall& call);
InferredShapes svdf(const OpCall& call);
InferredShapes gru(const OpCall& call);

}  // namespace passlens::shapes
