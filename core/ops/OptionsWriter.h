#pragma once

#include <flatbuffers/flatbuffers.h>

#include "core/ops/Attributes.h"
#include "core/ops/OpKind.h"

namespace passlens {

/// The inverse of readOptions(). Throws Unsupported for an attribute or a value that the table has no place for.
flatbuffers::Offset<void> writeOptions(flatbuffers::FlatBufferBuilder& builder, OpKind kind,
                                       const Attributes& attributes);

}  // namespace passlens
