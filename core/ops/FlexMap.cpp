#include "core/ops/FlexMap.h"

#include <flatbuffers/flexbuffers.h>

namespace passlens {
namespace {

AttributeValue flexValue(const flexbuffers::Reference& value) {
  if (value.IsBool()) return value.AsBool();
  if (value.IsIntOrUint()) return value.AsInt64();
  if (value.IsFloat()) return value.AsFloat();
  if (value.IsString()) return value.AsString().str();
  if (value.IsBlob()) return Bytes::copyOf(std::span(value.AsBlob().data(), value.AsBlob().size()));
  std::string json;
  value.ToString(true, true, json);
  return json;
}

}  // namespace

std::optional<Attributes> decodeFlexMap(std::string_view bytes) {
  const Bytes aligned = Bytes::copyOf(bytes);
  const auto* data = reinterpret_cast<const std::uint8_t*>(aligned.data());
  std::vector<std::uint8_t> visited;
  if (bytes.size() < 3 || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(data, bytes.size(), &visited)) {
    return std::nullopt;
  }
  const flexbuffers::Reference root = flexbuffers::GetRoot(data, bytes.size());
  if (!root.IsMap()) return std::nullopt;
  const flexbuffers::Map map = root.AsMap();
  std::vector<Attribute> list;
  list.reserve(map.size());
  for (std::size_t i = 0; i < map.size(); ++i) list.push_back({map.Keys()[i].AsKey(), flexValue(map.Values()[i])});
  return Attributes(std::move(list));
}

}  // namespace passlens
