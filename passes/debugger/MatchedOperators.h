#pragma once

#include "passes/debugger/Stepping.h"

namespace passlens::passes {

/// The file's indices of the operator that the moment's rewrite matched or, if it matched a tensor, of those that read
/// or write that.
Origins operatorsMatchedAt(const Timeline& timeline, const Moment& moment);

}  // namespace passlens::passes
