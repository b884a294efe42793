#include "app/commands/Caller.h"

#include <cstdio>
#include <utility>

#include <fmt/core.h>

namespace passlens::app {
namespace {

thread_local const Caller* currentCaller = nullptr;

}  // namespace

void Caller::printLine(std::string_view text) {
  // Unlike fmt::print, this does not throw if standard error is closed or full.
  std::fputs(fmt::format("passlens: {}\n", text).c_str(), stderr);
}

const Caller& caller() {
  static const Caller shell;
  return currentCaller ? *currentCaller : shell;
}

CallerScope::CallerScope(const Caller& caller) : outer_(std::exchange(currentCaller, &caller)) {}

CallerScope::~CallerScope() { currentCaller = outer_; }

}  // namespace passlens::app
