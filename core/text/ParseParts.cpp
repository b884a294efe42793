#include "core/text/ParseParts.h"

#include <algorithm>

#include "core/ops/BuiltinOptions.h"
#include "core/support/Limits.h"
#include "core/tensor/TensorValues.h"

namespace passlens::text {
namespace {

using Kind = TokenStream::Kind;

template <class T, class Item>
std::vector<T> parseValues(TokenStream& in, std::int64_t count, Item item) {
  std::vector<T> values;
  in.itemsUntil("]", [&] {
    if (values.empty() || !in.accept("...")) return values.push_back(item());
    if (count > limits::kRepeatedValues)
      in.fail(fmt::format("`...` fills at most {} elements", limits::kRepeatedValues));
    std::size_t bytesEach = sizeof(T);
    if constexpr (std::is_same_v<T, std::string>) bytesEach += std::ranges::max(values, {}, &std::string::size).size();
    in.allowance().spend(std::max<std::int64_t>(count, 0), bytesEach);
    for (std::size_t i = 0; std::ssize(values) < count; ++i) values.push_back(T(values[i]));
    values.resize(std::max<std::int64_t>(count, 0));
  });
  if (std::ssize(values) != count) in.fail(fmt::format("there are {} values for {} elements", values.size(), count));
  return values;
}

/// No bag is larger, and the passes can compute with such numbers without overflow.
std::vector<std::int64_t> distances(TokenStream& in, std::vector<std::int64_t> values) {
  for (const std::int64_t value : values) {
    if (value < -limits::kTensorElements || value > limits::kTensorElements)
      in.fail(fmt::format("{} is too large for a layout", value));
  }
  return values;
}

}  // namespace

std::int32_t parseNumberArgument(TokenStream& in) {
  return inParentheses(in, [](TokenStream& stream) { return stream.number<std::int32_t>(); });
}

Shape parseShape(TokenStream& in) {
  Shape shape;
  in.expect("[");
  in.itemsUntil("]", [&] { shape.push_back(in.accept("?") ? kDynamic : in.number<std::int64_t>()); });
  if (shape.size() > limits::kRank)
    in.fail(fmt::format("a shape has rank {}; the limit is {}", shape.size(), limits::kRank));
  return shape;
}

TensorSpec parseSpec(TokenStream& in) {
  const std::optional<ElementType> type = elementTypeNamed(in.peek().text);
  if (!type) in.expected("a type, such as f32");
  in.take(Kind::Word, "");
  if (in.peek(1).text != "*") return {*type, parseShape(in)};
  for (const char* mark : {"[", "*", "]"}) in.expect(mark);
  return {.type = *type, .ranked = false};
}

Origins parseOrigins(TokenStream& in) {
  Origins origins;
  in.expect("(");
  in.itemsUntil(")", [&] { origins.push_back(in.number<std::int32_t>()); });
  return origins;
}

BackendId parseBackend(TokenStream& in) {
  const std::optional<BackendId> backend = backendNamed(in.peek().text);
  if (!backend) in.expected("a back end");
  in.take(Kind::Word, "");
  return *backend;
}

BackendSet parseBackendSet(TokenStream& in) {
  BackendSet set;
  in.expect("(");
  in.itemsUntil(")", [&] { set.add(parseBackend(in)); });
  return set;
}

Sparsity parseSparsity(TokenStream& in) {
  Sparsity sparsity;
  in.expect("(");
  in.itemsUntil(")", [&] {
    if (const bool order = in.accept("order"); order || in.accept("blocks")) {
      in.expect("=");
      (order ? sparsity.traversalOrder : sparsity.blockMap) = in.numbers<std::int32_t>();
    } else if (in.accept("compressed")) {
      sparsity.levels.push_back(
          {true, in.number<std::int32_t>(), in.numbers<std::int32_t>(), in.numbers<std::int32_t>()});
    } else {
      in.expect("dense");
      sparsity.levels.push_back({false, in.number<std::int32_t>()});
    }
  });
  return sparsity;
}

Attributes parseAttributes(TokenStream& in, OpKind kind) {
  Attributes attributes = defaultAttributes(kind);
  if (!in.accept("{")) return attributes;
  in.itemsUntil("}", [&] {
    if (attributes.all().size() == limits::kAttributes)
      in.fail(fmt::format("an op may have {} attributes", limits::kAttributes));
    const std::string_view name = in.take(Kind::Word, "an attribute's name");
    in.expect("=");
    AttributeValue value = in.attributeValue();
    try {
      attributes = attributes.with(name, coerceAttribute(kind, name, std::move(value)));
    } catch (const InvalidInput& error) {
      in.fail(error.what());
    }
  });
  return attributes;
}

std::optional<Layout> parseLayout(TokenStream& in, const Shape& shape) {
  if (in.accept("dense") || in.accept("BHWC") || in.accept("NHWC")) return Layout{};
  if (const bool perChannel = in.accept("BC"); perChannel || in.accept("BCHW") || in.accept("NCHW")) {
    if (shape.size() != 4 || elementCount(shape) == kDynamic) in.fail("a named layout needs a static shape of rank 4");
    return perChannel ? Layout::perChannel(shape) : Layout::channelsFirst(shape);
  }
  if (in.accept("strided")) {
    in.expect("(");
    Layout::Strided strided{distances(in, {in.number<std::int64_t>()})[0]};
    in.expect(",");
    strided.strides = distances(in, in.numbers<std::int64_t>());
    in.expect(")");
    return Layout{std::move(strided)};
  }
  if (!in.accept("runs")) return std::nullopt;
  Layout::Generic generic;
  in.expect("(");
  in.itemsUntil(")", [&] {
    const std::vector<std::int64_t> run = distances(in, in.numbers<std::int64_t>());
    if (run.size() != 3) in.fail("a run is [offset, stride, count]");
    generic.runs.push_back({run[0], run[1], run[2]});
  });
  return Layout{std::move(generic)};
}

Bytes parseData(TokenStream& in, ElementType type, std::int64_t count) {
  if (!in.accept("[")) return in.bytes();
  if (type == ElementType::String) {
    const auto strings = parseValues<std::string>(in, count, [&] { return in.string(); });
    return packStrings(std::vector<std::string_view>(strings.begin(), strings.end()));
  }
  if (!isNumeric(type)) in.fail(fmt::format("values of type {} are written as bytes", nameOf(type)));
  if (type == ElementType::Float32)
    return Bytes::copyOf(parseValues<float>(in, count, [&] { return in.number<float>(); }));
  if (isFloat(type)) {
    return fromRealValues({type, {count}}, parseValues<double>(in, count, [&] { return in.number<double>(); })).data;
  }

  const auto values = parseValues<std::int64_t>(in, count, [&]() -> std::int64_t {
    if (const bool yes = in.accept("true"); yes || in.accept("false")) return yes;
    const auto value = in.number<std::int64_t>();
    if (value < rangeOf(type).min || value > rangeOf(type).max)
      in.fail(fmt::format("{} is no {}", value, nameOf(type)));
    return value;
  });
  Buffer data(*byteSize(type, count));
  for (std::int64_t i = 0; i < count; ++i) storeInteger(type, data.data(), i, values[i]);
  return std::move(data).freeze();
}

}  // namespace passlens::text
