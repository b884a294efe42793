#pragma once

#include <set>

#include "passes/Pass.h"

namespace passlens::passes {

/// Strides and Shuffles fix a bag's size for good, but a stored shape may be only a hint. This tells which shapes
/// inference confirms. It runs inference once, when it is first asked.
class SettledShapes {
public:
  explicit SettledShapes(PassContext& context) : context_(context) {}

  bool contains(const Module& module, ObjectId object);
  bool contains(const Module& module, OutputId output);

  /// Why an operator from `sources` to `results` cannot be put in terms of strides, or nothing if it can.
  std::optional<std::string> obstacle(const Module& module, std::span<const ObjectId> sources,
                                      std::span<const ObjectId> results);

private:
  const Module& inferred(const Module& module);
  void findEarlyValues(const Module& module);

  PassContext& context_;
  std::optional<Model> inferred_;
  std::set<Location> earlyValues_;
};

}  // namespace passlens::passes
