// The parts of the text form that name no entity.
#pragma once

#include "core/ir/Entities.h"
#include "core/text/TokenStream.h"

namespace passlens::text {

template <class Parse>
auto inParentheses(TokenStream& in, Parse parse) {
  in.expect("(");
  auto value = parse(in);
  in.expect(")");
  return value;
}

/// A number in parentheses.
std::int32_t parseNumberArgument(TokenStream& in);
Shape parseShape(TokenStream& in);
TensorSpec parseSpec(TokenStream& in);
Origins parseOrigins(TokenStream& in);
BackendId parseBackend(TokenStream& in);
BackendSet parseBackendSet(TokenStream& in);
Sparsity parseSparsity(TokenStream& in);
Attributes parseAttributes(TokenStream& in, OpKind kind);

/// Nothing if no layout comes next.
std::optional<Layout> parseLayout(TokenStream& in, const Shape& shape);

/// Bytes, or a list of stored values, which repeats to fill the bag if it ends in `...`.
Bytes parseData(TokenStream& in, ElementType type, std::int64_t count);

}  // namespace passlens::text
