// What a node of the graph says, and how much room that takes.
#pragma once

#include <QRectF>

#include "core/diff/StageDiff.h"
#include "views/graph/Flow.h"
#include "views/graph/GraphView.h"

class QFont;

namespace passlens::views {

using Mark = std::optional<DiffKind>;

struct CardRow {
  std::string key;
  std::string value;
  EntityRef entity;  ///< What a click selects, if not the card's own entity.
  Mark mark;
  ModuleId callee;
};

struct Card {
  enum class Style : std::uint8_t {
    Solid,     ///< What the view is about.
    Outlined,  ///< An instruction between objects or bags.
    Terminal,  ///< An Input or Output.
    Stack,     ///< Several instructions, folded.
  };

  EntityRef entity;
  Style style = Style::Solid;
  std::uint32_t colour = 0;
  std::string title;
  std::string tag;     ///< The file's index, or the entity's label.
  std::string badge;   ///< The fused activation.
  std::string detail;  ///< One faint line under the title.
  std::vector<CardRow> rows;
  std::string keywords;  ///< In lower case: all that a search may find it by.
  std::string fold;      ///< What a Stack is known by.
  BlockId phase;         ///< Only in the lowering view.
  Mark mark;
};

/// Makes the card of an instruction, object, bag, Input or Output, marked as the diff says.
Card makeCard(const Model& model, const Flow& flow, GraphView view, const StageDiff& diff, EntityRef entity);

/// "f32[1×224×224×3]".
std::string compactSpec(const TensorSpec& spec);
/// Empty if it is not quantised.
std::string quantizationText(const TensorSpec& spec);
/// Of ASCII letters only.
std::string lowerCase(std::string text);
/// "#3", or "#3, 4, 5" for an entity that came from several; empty if the file has no index for it.
std::string originsText(const Origins& origins, std::size_t most = 3);
std::string_view nameOf(ObjectKind kind);
std::string_view nameOf(BagRole role);
using passlens::nameOf;

namespace metrics {

constexpr int kPadding = 9;
constexpr int kHeader = 26;
constexpr int kRow = 17;
constexpr int kBodyMargin = 4;

enum class Face { Title, Body, Small };
const QFont& font(Face face);
/// A close estimate that needs no text shaping.
double width(std::string_view text, Face face);

QSize sizeOf(const Card& card);
/// Row -1 is the line of detail.
QRectF rowRect(const Card& card, const QRectF& box, int row);

}  // namespace metrics

}  // namespace passlens::views
