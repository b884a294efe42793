#include "core/formats/Labels.h"

#include <algorithm>
#include <cctype>
#include <set>

#include <iconv.h>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kImageNetClasses = 1000;

std::string fromUtf16(std::string_view bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* into = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &unread, &into, &room);
  iconv_close(converter);
  require(unread == 0, "it is UTF-16 text that is damaged or cut short");
  return text.substr(0, text.size() - room);
}

std::string_view stripped(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Without the quotes and the empty cells that a spreadsheet, or a list in a program, puts round a name.
std::string bareName(std::string_view text) {
  text = stripped(text, " \t,;");
  const std::string_view inner = stripped(text, "[]{}");
  const bool isQuoted = inner.size() >= 2 && inner.front() == inner.back() && (inner[0] == '"' || inner[0] == '\'');
  return std::string(isQuoted ? inner.substr(1, inner.size() - 2) : text);
}

struct NumberedLine {
  std::size_t number;
  std::string name;
};

/// "3 cat", "3: cat", "3,cat", "3. cat", "{3: 'cat'," or "cat,3". Names such as "class 3" and "3.5 inch" are not.
std::optional<NumberedLine> numberedLine(std::string_view line) {
  const auto numberIn = [](std::string_view text) { return wholeNumber<std::uint32_t>(stripped(text, " \"'{}[].)")); };
  constexpr std::string_view kSeparators = " \t,;:=|";
  line = stripped(line, " \t,;");
  if (const std::size_t end = line.find_first_of(kSeparators); end != std::string_view::npos) {
    if (const auto number = numberIn(line.substr(0, end))) {
      std::string_view name = stripped(line.substr(end), kSeparators);
      if (name.starts_with("- ")) name.remove_prefix(2);
      return NumberedLine{*number, bareName(name)};
    }
  }
  if (const std::size_t start = line.find_last_of(kSeparators.substr(1)); start != std::string_view::npos) {
    if (const auto number = numberIn(line.substr(start + 1)))
      return NumberedLine{*number, bareName(stripped(line.substr(0, start), "{"))};
  }
  return std::nullopt;
}

/// The names in the order of their numbers, which start at 0 or 1. Nothing if the lines are not numbered, or if the
/// numbers are part of the names. Throws InvalidInput if they contradict each other.
std::optional<Names> inOrderOfNumbers(const Names& lines, std::size_t classes) {
  std::vector<NumberedLine> numbered;
  std::set<std::string> distinctNames;
  const std::string* stray = nullptr;
  bool numbersArePositions = lines.size() == classes;
  std::size_t highest = 0;
  for (const std::string& line : lines) {
    if (const std::optional<NumberedLine> entry = numberedLine(line)) {
      numbersArePositions &= entry->number == &line - lines.data();
      highest = std::max(highest, entry->number);
      distinctNames.insert(numbered.emplace_back(*entry).name);
    } else if (!numbered.empty() && !line.starts_with('#') && line != "}") {  // Those before the first are headings.
      stray = &line;
    }
  }
  if (2 * numbered.size() <= lines.size()) return std::nullopt;
  // "none", "1 finger", "2 fingers"; "1 star" to "5 stars"; "5 euros", "20 euros", "50 euros".
  if (numbersArePositions && numbered.size() < lines.size()) return std::nullopt;
  const bool startsAtZero = std::ranges::count(numbered, 0, &NumberedLine::number) > 0;
  if (!startsAtZero && lines.size() == classes &&
      (2 * distinctNames.size() <= numbered.size() || highest > classes + 1))
    return std::nullopt;

  require(highest <= classes + 1, "names class {}, but the output has {}", highest, counted(classes, "score"));
  if (stray) invalid("numbers its lines, but not {}", quote(*stray));
  Names names(highest + 1);
  for (const auto& [number, name] : numbered) {
    require(names[number].empty(), "has two labels with the number {}", number);
    names[number] = name;
  }
  if (startsAtZero) return names;
  names.erase(names.begin());
  require(names.size() != classes || numbered.size() == classes,
          "has no number 0 and leaves out others, so it is not clear whether it counts from 0 or from 1");
  return names;
}

bool isOneOf(std::string name, std::initializer_list<std::string_view> words) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::count(words, stripped(name, "_<>() ")) > 0;
}

bool isBackground(const std::string& name) { return isOneOf(name, {"background", "bg", "dummy", "???", "unlabeled"}); }

/// Some models have a class for the background in front of the others, and some label files have. A file that is a
/// line too long or short may as well have gained or lost one elsewhere, so its own lines must tell.
Names withBackgroundAsNeeded(Names names, std::size_t classes) {
  if (names.empty()) return names;
  if (names.size() == classes + 1 && isBackground(names[0]) && classes != kImageNetClasses + 1 &&
      !isBackground(names.back()) && !isOneOf(names.back(), {"unknown", "other", "none"})) {
    names.erase(names.begin());
  } else if (names.size() == kImageNetClasses && classes == kImageNetClasses + 1 &&
             (names[0].find("tench") != std::string::npos || names[0].starts_with("n01440764"))) {
    names.insert(names.begin(), "background");
  }
  return names;
}

}  // namespace

std::vector<std::string> parseLabels(std::string_view file) {
  const bool isUtf16 = file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff");
  const std::string text = isUtf16 ? fromUtf16(file) : std::string(file);
  require(text.find('\0') == std::string::npos, "it is not text in UTF-8, or in UTF-16 with a byte order mark");
  Names lines;
  for (const std::string_view line : linesOf(text)) lines.emplace_back(trimmed(line));
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

ClassNames classNames(std::span<const std::string> lines, std::size_t classes) try {
  Names everyLine;
  Names filled;
  for (const std::string& line : lines) {
    if (!everyLine.emplace_back(bareName(line)).empty()) filled.push_back(line);
  }
  const std::optional<Names> numbered = inOrderOfNumbers(filled, classes);
  std::ranges::transform(filled, filled.begin(), bareName);
  Names names = withBackgroundAsNeeded(numbered.value_or(filled), classes);
  if (names.size() == classes) return {std::move(names)};
  // Empty lines hold the places of classes that have no name.
  if (!numbered && everyLine.size() == classes) return {std::move(everyLine)};
  invalid("has {}, but the output has {}", counted(names.size(), "label"), counted(classes, "score"));
} catch (const InvalidInput& misfit) {
  return {.misfit = misfit.what()};
}

}  // namespace passlens
