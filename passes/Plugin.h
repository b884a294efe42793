// Passes of your own, in a shared library. docs/writing-a-pass.md has a worked example.
#pragma once

#include "passes/Pass.h"

namespace passlens::passes {

/// Goes up whenever the installed headers change in a way that a built plug-in would not survive.
constexpr int kPluginVersion = 4;

template <class... Passes>
void listPasses(std::vector<const Pass*>& passes) {
  (passes.push_back(&instanceOf<Passes>()), ...);
}

}  // namespace passlens::passes

/// Write this once in a plug-in, with its pass classes.
#define PASSLENS_PLUGIN(...)                                                                                         \
  extern "C" [[gnu::visibility("default")]] int passlensPluginVersion() { return passlens::passes::kPluginVersion; } \
  extern "C" [[gnu::visibility("default")]] void passlensListPasses(                                                 \
      std::vector<const passlens::passes::Pass*>& passes) {                                                          \
    passlens::passes::listPasses<__VA_ARGS__>(passes);                                                               \
  }
