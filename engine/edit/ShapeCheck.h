#pragma once

#include <stop_token>

#include "core/ir/Model.h"

namespace passlens::engine {

struct ShapeCheck {
  enum class Outcome : std::uint8_t { Passed, Failed, NotJudged };

  Outcome outcome = Outcome::NotJudged;
  std::string text;  ///< What was checked, or what went wrong.
};
/// "passed", "failed" or "not judged".
std::string_view nameOf(ShapeCheck::Outcome outcome);

/// Runs `after`, whose entry has inputs of other shapes than that of `before`, on random values. Its outputs must have
/// the shapes that it states. With a new batch size, each row must also be what the old batch size gives for it.
ShapeCheck checkNewShapes(const Model& before, const Model& after, ModuleId entry, const std::stop_token& stop = {});

}  // namespace passlens::engine
