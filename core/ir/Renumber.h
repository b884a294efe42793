// For copying entities into another module: replaces every id that one holds by newId(id).
#pragma once

#include "core/ir/Entities.h"

namespace passlens {

template <class NewId, class Entity>
void renumber(NewId& newId, Id<Entity>& id) {
  if (id) id = newId(id);
}

template <class NewId, class Entity>
void renumber(NewId& newId, std::vector<Id<Entity>>& ids) {
  for (Id<Entity>& id : ids) renumber(newId, id);
}

template <class NewId, class First, class... Rest>
  requires(sizeof...(Rest) > 0)
void renumber(NewId& newId, First& first, Rest&... rest) {
  renumber(newId, first);
  renumber(newId, rest...);
}

template <class NewId>
void renumber(NewId& newId, View& view) {
  renumber(newId, view.bag);
  if (!view.quantization || !view.quantization->blocks) return;
  auto quantization = std::make_shared<Quantization>(*view.quantization);
  renumber(newId, quantization->blocks->scales, quantization->blocks->zeroPoints);
  view.quantization = quantization;
}

template <class NewId>
void renumber(NewId& newId, Op& op) {
  for (Operand& operand : op.operands) renumber(newId, operand.part, operand.use);
  renumber(newId, op.intermediates, op.blockScales);
}

template <class NewId>
void renumber(NewId& newId, Instr& instr) {
  if (auto* eval = std::get_if<Eval>(&instr.body)) renumber(newId, eval->root, eval->results, eval->updates);
  if (auto* copy = std::get_if<Copy>(&instr.body)) renumber(newId, copy->from, copy->into);
  if (auto* shuffle = std::get_if<Shuffle>(&instr.body)) renumber(newId, shuffle->from, shuffle->into);
}

}  // namespace passlens
