#pragma once

#include "engine/timeline/Stepping.h"

namespace passlens::engine {

/// The file's indices of the operator that the moment's rewrite matched or, if it matched a tensor, of those that read
/// or write that.
Origins operatorsMatchedAt(const Timeline& timeline, const Moment& moment);

}  // namespace passlens::engine
