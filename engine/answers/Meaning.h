// What the numbers of a model's outputs stand for, and the words with which a user corrects that.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace passlens::engine {

enum class AnswerKind : std::uint8_t { None, Boxes, Mask, Keypoints, Heatmaps };
/// "none", "boxes" and so on, in that order.
std::span<const std::string_view> answerKindNames();
inline std::string_view nameOf(AnswerKind kind) { return answerKindNames()[static_cast<std::size_t>(kind)]; }

/// What told the meaning. Only the last is a guess.
enum class Basis : std::uint8_t { Operator, Metadata, Shapes };
std::string_view nameOf(Basis basis);

/// docs/answers.md explains each field, under the name of its setting.
struct Meaning {
  /// What follows a box in its row, if no other output has the scores.
  enum class Columns : std::uint8_t { Classes, Objectness, ScoreAndClass };
  enum class Squashing : std::uint8_t { None, Sigmoid, Softmax };
  /// Whose outputs they are, if each grid of a detector has its own.
  enum class Grids : std::uint8_t { None, YoloV3, YoloV5, YoloV8, YoloX, Ssd };
  enum class Background : std::uint8_t { None, First, Last };

  AnswerKind kind = AnswerKind::None;
  Basis basis = Basis::Shapes;
  bool isCorrected = false;

  std::size_t output = 0;
  std::optional<std::size_t> scores, classes, count, prototypes, offsets;  ///< Further outputs.
  bool channelsFirst = false;
  std::string order;
  bool inPixels = false;
  Columns columns = Columns::Classes;
  Grids grids = Grids::None;
  std::string anchors = "none";
  std::size_t points = 0;
  Squashing squashing = Squashing::None;
  Background background = Background::None;
  double overlap = 1;
  double threshold = 0.5;

  bool isGuess() const { return basis == Basis::Shapes; }
  /// "a guess from the shapes, with your corrections".
  std::string basisText() const;
  /// The correction that states all of it: "mask,output=0,channels=last,...".
  std::string text() const;
};

/// One field of a Meaning, as the user sees it.
struct MeaningSetting {
  enum class Values : std::uint8_t { Listed, Free, Output, OptionalOutput };

  std::string_view name;
  std::string_view summary;
  std::vector<AnswerKind> kinds;
  Values values = Values::Listed;
  std::vector<std::string_view> choices;  ///< For free values, the usual ones.
  std::function<std::string(const Meaning&)> get;
  /// False if the text is no value of this setting.
  std::function<bool(Meaning&, std::string_view)> set;
};

std::vector<const MeaningSetting*> settingsOf(AnswerKind kind);

/// What the user has said of the meaning. The rest is still found out.
struct Correction {
  std::optional<AnswerKind> kind;
  std::map<std::string, std::string> settings;

  /// "boxes,order=xywh,threshold=0.3"; each part may be left out. Throws InvalidInput for an unknown word.
  static Correction parse(std::string_view text);

  bool empty() const { return !kind && settings.empty(); }
  /// Throws InvalidInput for a setting that this kind of answer lacks, or a value that it does not take.
  void applyTo(Meaning& meaning) const;
};

}  // namespace passlens::engine
