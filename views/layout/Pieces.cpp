#include "views/layout/Pieces.h"

#include <QDeadlineTimer>
#include <QProcess>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "core/support/Error.h"
#include "views/QtPaths.h"

namespace passlens::views::layout {
namespace {

using SharedGeometry = std::shared_ptr<const PieceGeometry>;

constexpr int kNodeGap = 26;
constexpr double kPointsPerInch = 72;
constexpr std::size_t kPiecesPerHelper = 32;  // Graphviz 2.42 can crash after about 100 layouts in one process.
constexpr int kMostHelperFailures = 2;
constexpr int kPollMilliseconds = 20;

class Cache {
public:
  SharedGeometry find(const Piece& piece) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(piece);
    return entry == entries_.end() ? nullptr : entry->second;
  }

  void keep(const Piece& piece, SharedGeometry geometry) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= kMostEntries) entries_.clear();
    entries_.emplace(piece, std::move(geometry));
  }

private:
  static constexpr std::size_t kMostEntries = 10'000;
  std::mutex mutex_;
  std::map<Piece, SharedGeometry> entries_;
};

Route directRoute(const PieceGeometry& geometry, const Piece::Edge& edge) {
  const QRectF& from = geometry.boxes[edge.from];
  const QRectF& to = geometry.boxes[edge.to];
  return verticalCurve({from.center().x(), from.bottom()}, {to.center().x(), to.top()});
}

bool isChain(const Piece& piece) {
  for (int index = 0; index < piece.edges.size(); ++index) {
    if (piece.edges[index].from != index || piece.edges[index].to != index + 1) return false;
  }
  return piece.edges.size() + 1 == piece.nodes.size();
}

/// Centred rows by depth. It is all that a chain needs, and what anything else gets when Graphviz fails.
SharedGeometry arrangeInRows(const Piece& piece) {
  std::vector<int> rank;
  rank.reserve(piece.nodes.size());
  for (const Piece::Node& node : piece.nodes) rank.push_back(node.pin == Piece::Pin::Top ? 0 : 1);
  for (const Piece::Edge& edge : piece.edges) rank[edge.to] = std::max(rank[edge.to], rank[edge.from] + 1);
  std::map<int, std::vector<int>> rows;
  for (int node = 0; node < rank.size(); ++node) {
    rows[piece.nodes[node].pin == Piece::Pin::Bottom ? INT_MAX : rank[node]].push_back(node);
  }

  PieceGeometry geometry{.boxes = std::vector<QRectF>(rank.size())};
  double top = 0;
  for (const auto& [depth, row] : rows) {
    double width = -kNodeGap;
    int height = 0;
    for (const int node : row) {
      geometry.boxes[node] = QRectF(width + kNodeGap, top, piece.nodes[node].width, piece.nodes[node].height);
      width = geometry.boxes[node].right();
      height = std::max(height, piece.nodes[node].height);
    }
    for (const int node : row) geometry.boxes[node].translate(-width / 2, 0);
    top += height + kRankGap;
  }
  for (const Piece::Edge& edge : piece.edges) geometry.routes.push_back(directRoute(geometry, edge));
  return std::make_shared<PieceGeometry>(std::move(geometry));
}

std::string dotText(const Piece& piece) {
  std::string text = fmt::format(
      "digraph{{ranksep={:.4f};nodesep={:.4f};nslimit=20;node[shape=box,fixedsize=true,label=\"\"];edge[dir=none];",
      kRankGap / kPointsPerInch, kNodeGap / kPointsPerInch);
  std::string top;
  std::string bottom;
  for (int index = 0; const Piece::Node& node : piece.nodes) {
    text += fmt::format("{}[width={:.4f},height={:.4f}];", index, node.width / kPointsPerInch,
                        node.height / kPointsPerInch);
    if (node.pin != Piece::Pin::None) (node.pin == Piece::Pin::Top ? top : bottom) += fmt::format("{};", index);
    ++index;
  }
  for (int index = 0; const Piece::Edge& edge : piece.edges) {
    text += fmt::format("{}->{}[id={},weight={}];", edge.from, edge.to, index++, edge.straight ? 100 : 1);
  }
  return text + fmt::format("{{rank=source;{}}}{{rank=sink;{}}}}}\n", top, bottom);
}

/// Null if the line is not the helper's answer for this piece.
SharedGeometry parseAnswer(const Piece& piece, const QByteArray& line) {
  const QList<QByteArray> words = line.trimmed().split(' ');
  qsizetype next = 0;
  const auto number = [&] { return words.value(next++).toDouble(); };
  const auto point = [&] {
    const double x = number();
    return QPointF(x, number());
  };
  PieceGeometry geometry;
  for (const Piece::Node& node : piece.nodes) {
    geometry.boxes.emplace_back(point() - QPointF(node.width, node.height) / 2, QSizeF(node.width, node.height));
  }
  for (const Piece::Edge& edge : piece.edges) {
    Route route;
    for (double left = number(); left > 0 && next < words.size(); --left) route.push_back(point());
    const bool routed = route.size() >= 4 && route.size() % 3 == 1;
    geometry.routes.push_back(routed ? std::move(route) : directRoute(geometry, edge));
  }
  return next == words.size() ? std::make_shared<PieceGeometry>(std::move(geometry)) : nullptr;
}

/// The answers up to the first piece on which the helper failed or got stuck.
std::vector<SharedGeometry> askHelper(std::span<const Piece* const> pieces, const Options& options,
                                      const std::stop_token& stop) {
  QProcess helper;
  helper.setStandardErrorFile(QProcess::nullDevice());
  helper.start(options.helper.isEmpty() ? companionPath("passlens-layout") : options.helper, {});
  std::vector<SharedGeometry> answers;
  if (!helper.waitForStarted()) return answers;
  for (const Piece* piece : pieces) helper.write(dotText(*piece).c_str());
  helper.closeWriteChannel();

  QDeadlineTimer deadline(options.patience);
  while (answers.size() < pieces.size() && !stop.stop_requested()) {
    if (helper.canReadLine()) {
      SharedGeometry answer = parseAnswer(*pieces[answers.size()], helper.readLine());
      if (!answer) break;
      answers.push_back(std::move(answer));
      deadline.setRemainingTime(options.patience);
    } else if (helper.state() == QProcess::NotRunning || deadline.hasExpired()) {
      break;
    } else {
      helper.waitForReadyRead(kPollMilliseconds);
    }
  }
  helper.kill();
  helper.waitForFinished();
  return answers;
}

}  // namespace

Route verticalCurve(QPointF from, QPointF to) {
  const double middle = (from.y() + to.y()) / 2;
  return {from, {from.x(), middle}, {to.x(), middle}, to};
}

ArrangedPieces arrangePieces(const std::vector<Piece>& pieces, const Options& options, const std::stop_token& stop) {
  static Cache cache;
  ArrangedPieces result;
  std::vector<const Piece*> unknown;
  for (const Piece& piece : pieces) {
    result.pieces.push_back(isChain(piece) ? arrangeInRows(piece) : cache.find(piece));
    if (!result.pieces.back()) unknown.push_back(&piece);
  }

  int failures = 0;
  for (std::span<const Piece* const> left = unknown; !left.empty();) {
    const auto batch = left.first(std::min(left.size(), kPiecesPerHelper));
    std::vector<SharedGeometry> answers;
    if (failures < kMostHelperFailures) answers = askHelper(batch, options, stop);
    for (std::size_t index = 0; index < answers.size(); ++index) cache.keep(*batch[index], answers[index]);
    throwIfStopped(stop);
    if (answers.size() < batch.size()) {
      ++failures;
      result.problem =
          "Graphviz (passlens-layout) failed or did not answer, so some of the graph has a plainer layout.";
      answers.push_back(arrangeInRows(*batch[answers.size()]));
    }
    for (std::size_t index = 0; index < answers.size(); ++index)
      result.pieces[batch[index] - pieces.data()] = answers[index];
    left = left.subspan(answers.size());
  }
  return result;
}

}  // namespace passlens::views::layout
