#include "engine/outside/JsonValue.h"

#include <set>

namespace passlens::engine {

nlohmann::json parseJson(std::string_view text) try {
  using Json = nlohmann::json;
  constexpr int kMostDepth = 16;
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"), "it is UTF-16 text; save it as UTF-8");
  std::vector<std::set<std::string>> keysOfOpenObjects;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    require(depth < kMostDepth, "it nests more than {} deep", kMostDepth);
    if (event == Json::parse_event_t::object_start) keysOfOpenObjects.emplace_back();
    if (event == Json::parse_event_t::object_end) keysOfOpenObjects.pop_back();
    if (event == Json::parse_event_t::key && !keysOfOpenObjects.back().insert(parsed.get<std::string>()).second)
      invalid("the key {} is given twice", quote(parsed.get<std::string>()));
    return true;
  };
  return Json::parse(text, watch, true, true);
} catch (const nlohmann::json::exception& error) {
  const std::string_view reason = error.what();
  invalid("it is not JSON: {}", printable(reason.substr(reason.find(' ') + 1)));
}

}  // namespace passlens::engine
