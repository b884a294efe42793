// The text form, which docs/ir.md describes.
#pragma once

#include "core/ir/Model.h"

namespace passlens {

constexpr int kTextFormVersion = 1;

struct PrintOptions {
  /// Without the data section, large constants appear only as their hash, and the text cannot be run.
  bool data = true;
};

std::string printModel(const Model& model, const PrintOptions& options = {});

/// The one line that stands for an entity. For an op it is the subtree.
std::string printEntity(const Module& module, EntityRef entity);

}  // namespace passlens
