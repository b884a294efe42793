// What a pipeline can tell a pass: `quantize-weights(min_elements=1024, except="head")`.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace passlens::passes {

struct PassParameter {
  enum class Type : std::uint8_t { Integer, Number, Flag, Text };

  std::string_view name;
  Type type = Type::Text;
  std::string_view usual;  ///< The value if none is given, as a pipeline would write it.
  std::string_view summary;
};
/// "integer", "number", "flag" or "text".
std::string_view nameOf(PassParameter::Type type);

/// A value for each parameter of one pass. Asking for one that the pass has not declared throws std::logic_error.
class PassArguments {
public:
  PassArguments() = default;
  /// All at their usual values.
  explicit PassArguments(std::span<const PassParameter> parameters) : parameters_(parameters) {}

  /// Throws InvalidInput if there is no such parameter, if it is set already, or if the value is not of its type.
  void set(std::string_view name, std::string value);

  std::int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::string_view text(std::string_view name) const;

  /// Those that were set, as a pipeline writes them: `(bits=4,name="a b")`. Empty if none was.
  std::string spelling() const;

private:
  std::span<const PassParameter> parameters_;
  std::map<std::string, std::string, std::less<>> given_;
};

}  // namespace passlens::passes
