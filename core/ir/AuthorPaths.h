// Reads the place in the author's model out of a tensor's name.
//
// TensorFlow writes `net/block_1/conv/Relu`. litert-torch writes each module on the way as `package.Class_attribute`,
// and ends with a semicolon. Both join the names of all operators that were fused into one, again with semicolons.
#pragma once

#include "core/ir/Module.h"

namespace passlens {

struct AuthorPath {
  struct Step {
    std::size_t end = 0;    ///< In `text`. One separator follows.
    std::string className;  ///< Of a PyTorch module.
  };

  std::string text;  ///< `encoder.layer.3.attention.query`, or `net/block_1/conv`. It is empty for the model itself.
  std::vector<Step> steps;
};

/// One of the names that a converter has joined.
struct NamePart {
  std::string_view text;
  bool isTorch = false;

  /// The part of it that names scopes: without the operator's own name, which TensorFlow puts last.
  std::string_view scopes() const;
  AuthorPath path() const;
  /// Of the innermost PyTorch module.
  std::string_view className() const;
};

/// They point into `name`. Without repeats, and only the first few.
std::vector<NamePart> partsOfName(std::string_view name);

/// The part that most likely names the tensor's own operator. A convolution or product gets the names of the modules
/// that were folded into it, and of neighbours with which it shared a Reshape, so its own need not be the first.
NamePart ownPart(std::span<const NamePart> parts, bool hasWeights);

/// Likewise for an instruction, which also tells from its neighbours and its weights. It is empty if nothing names it.
NamePart ownPart(const Module& module, InstrId instr);

/// The filter, matrix or table of embeddings that an instruction applies, if it has one.
ObjectId weightsOf(const Module& module, InstrId instr);

}  // namespace passlens
