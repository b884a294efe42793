#pragma once

#include <initializer_list>
#include <unordered_map>

#include "runtime/Backend.h"

namespace passlens::runtime::reference {

/// Computes a call whose shapes the shape rule has checked. Throws InvalidInput for bad values, such as an index out of
/// range. Every element of every output must be written.
using KernelFunction = void (*)(const OpCall& call, RunContext& context);

/// Whether a kernel takes the call's types and attributes. Shapes may still be dynamic.
using Accepts = bool (*)(const OpCall& call);

class KernelTable {
public:
  /// An operator may have several kernels; the first that accepts a call runs it.
  void add(OpKind kind, Accepts accepts, KernelFunction run) { entries_[kind].push_back({accepts, run}); }
  void add(std::initializer_list<OpKind> kinds, Accepts accepts, KernelFunction run) {
    for (const OpKind kind : kinds) add(kind, accepts, run);
  }

  bool has(OpKind kind) const { return entries_.contains(kind); }
  /// Null if no kernel accepts the call.
  KernelFunction find(const OpCall& call) const;

private:
  struct Entry {
    Accepts accepts;
    KernelFunction run;
  };
  std::unordered_map<OpKind, std::vector<Entry>> entries_;
};

/// Convolutions, products, pools, elementwise arithmetic, activations, reductions, norms and conversions.
void addNumericKernels(KernelTable& table);
/// Operators that move, select or generate elements, and those on strings, tables and variables.
void addStructuralKernels(KernelTable& table);

const KernelTable& referenceKernels();

/// A back end that runs the plain functions of a table.
std::unique_ptr<Backend> makeTableBackend(const KernelTable& table);

}  // namespace passlens::runtime::reference
