#include <QTemporaryDir>
#include <QTest>
#include <random>
#include <utility>

#include "core/support/Error.h"
#include "views/layout/GraphLayout.h"

using namespace passlens::views::layout;

namespace {

/// Mostly short links, with a few far ones, loops and cycles.
Graph randomGraph(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const int count = 1 + below(seed % 4 ? 40 : 260);
  const int reach = 1 + below(6);
  Graph graph;
  for (int node = 0; node < count; ++node) {
    graph.boxes.emplace_back(48 + 16 * below(10), 26 + 18 * below(5));
    for (int link = below(10) ? 1 + below(2) : 0; node > 0 && link > 0; --link) {
      graph.links.push_back({std::max(0, node - 1 - below(reach)), node});
    }
    if (below(25) == 0) graph.links.push_back({below(count), below(count)});
  }
  return graph;
}

/// Blocks of two nodes with a link around them. `width` makes their structure unlike that of any other test.
Graph residualGraph(int blocks, int width) {
  Graph graph{.boxes = std::vector(3 * blocks + 1, QSize(width, 26))};
  for (int node = 1; node < graph.boxes.size(); ++node) {
    graph.links.push_back({node - 1, node});
    if (node % 3 == 0) graph.links.push_back({node - 3, node});
  }
  return graph;
}

bool touches(const QRectF& box, QPointF point) { return box.adjusted(-3, -3, 3, 3).contains(point); }

void checkSound(const Graph& graph, const Geometry& geometry) {
  QCOMPARE(geometry.boxes.size(), graph.boxes.size());
  std::vector<QRectF> boxes = geometry.boxes;
  for (int node = 0; node < boxes.size(); ++node) QCOMPARE(boxes[node].size().toSize(), graph.boxes[node]);

  std::vector<int> stubEnds(graph.links.size());
  for (const Stub& stub : geometry.stubs) {
    boxes.push_back(stub.box);
    QVERIFY(touches(stub.box, stub.outgoing ? stub.route.back() : stub.route.front()));
    for (const int link : stub.links) {
      QCOMPARE(stub.node, stub.outgoing ? graph.links[link].from : graph.links[link].to);
      ++stubEnds[link];
    }
  }
  for (int link = 0; link < graph.links.size(); ++link) {
    const Route& route = geometry.routes[link];
    QCOMPARE(stubEnds[link], route.empty() ? 2 : 0);
    if (route.empty()) continue;
    QVERIFY(route.size() % 3 == 1);
    QVERIFY(touches(boxes[graph.links[link].from], route.front()));
    QVERIFY(touches(boxes[graph.links[link].to], route.back()));
    QVERIFY(route.front().y() < route.back().y());
  }

  std::ranges::sort(boxes, {}, &QRectF::top);
  for (auto box = boxes.begin(); box != boxes.end(); ++box) {
    QVERIFY(geometry.bounds.adjusted(-1, -1, 1, 1).contains(*box));
    for (auto other = box + 1; other != boxes.end() && other->top() < box->bottom(); ++other)
      QVERIFY(!box->intersects(*other));
  }
}

}  // namespace

class LayoutTest : public QObject {
  Q_OBJECT

private slots:
  void anEmptyGraphHasNoGeometry() { QVERIFY(arrange({}).boxes.empty()); }

  void randomGraphsHaveNoOverlapsAndEveryLink() {
    for (unsigned seed = 0; seed < 24 && !QTest::currentTestFailed(); ++seed) {
      const Graph graph = randomGraph(seed);
      const Geometry geometry = arrange(graph);
      QCOMPARE(geometry.problem, QString());
      checkSound(graph, geometry);
    }
  }

  void aFrameHoldsItsGroupAndNothingElse() {
    for (unsigned seed = 1; seed < 12 && !QTest::currentTestFailed(); ++seed) {
      Graph graph = randomGraph(seed);
      std::mt19937 random(seed);
      // Mostly runs of nodes, but a group may also come back later.
      for (int group = -1; graph.groupOf.size() < graph.boxes.size(); graph.groupOf.push_back(group)) {
        const int groups = static_cast<int>(graph.groups.size());
        if (random() % 9 == 0) group = static_cast<int>(random() % (groups + 1)) - 1;
        if (groups == 0 || random() % 7 == 0) graph.groups.push_back({std::exchange(group, groups), 200});
      }
      const Geometry geometry = arrange(graph);
      checkSound(graph, geometry);
      const auto isWithin = [&](int group, int outer) {
        while (group > outer) group = graph.groups[group].parent;
        return group == outer;
      };
      for (int group = 0; const QRectF& frame : geometry.frames) {
        QVERIFY(frame.width() >= 199.9 && geometry.bounds.adjusted(-1, -1, 1, 1).contains(frame));
        const QRectF body = frame.adjusted(0, kFrameHeader - 1, 0, 0);
        for (int node = 0; const QRectF& box : geometry.boxes)
          QVERIFY(isWithin(graph.groupOf[node++], group) ? body.contains(box) : !frame.intersects(box));
        for (int later = group + 1; later < graph.groups.size(); ++later)
          QVERIFY(isWithin(later, group) ? body.contains(geometry.frames[later])
                                         : !frame.intersects(geometry.frames[later]));
        ++group;
      }
    }
  }

  void theSpineIsStraight() {
    const Geometry geometry = arrange(residualGraph(200, 96));
    QVERIFY(geometry.stubs.empty());
    for (const QRectF& box : geometry.boxes) QVERIFY(std::abs(box.center().x()) < 1);
  }

  void aChangeMovesNothingAboveItAndShiftsTheRestAsOne() {
    Graph graph = residualGraph(10, 112);
    const Geometry before = arrange(graph);
    graph.boxes[14] = {200, 62};
    const Geometry after = arrange(graph);
    for (int node = 0; node <= 12; ++node) QCOMPARE(after.boxes[node], before.boxes[node]);
    for (int node = 15; node < graph.boxes.size(); ++node) {
      QVERIFY((after.boxes[node].center() - before.boxes[node].center() - QPointF(0, 36)).manhattanLength() < 1);
    }
  }

  void aValueWithManyFarReadersBecomesStubs() {
    Graph graph = residualGraph(100, 96);
    const int mask = static_cast<int>(graph.boxes.size());
    graph.boxes.emplace_back(80, 26);
    for (int node = 2; node < mask; node += 30) graph.links.push_back({mask, node});
    const Geometry geometry = arrange(graph);
    checkSound(graph, geometry);
    QCOMPARE(std::ranges::count(geometry.stubs, true, &Stub::outgoing), 1);
    QCOMPARE(std::ranges::count(geometry.stubs, false, &Stub::outgoing), 9);
  }

  void aGraphWithNoNarrowPlaceIsCutToo() {
    Graph graph{.boxes = std::vector(602, QSize(96, 26))};
    for (int node = 2; node < 602; node += 2)
      graph.links.insert(graph.links.end(), {{0, node}, {node, node + 1}, {node + 1, 1}});
    const Geometry geometry = arrange(graph);
    checkSound(graph, geometry);
    QVERIFY(geometry.bounds.width() < 6000);
  }

  void aFailingHelperCostsOnlyTheLooks_data() {
    QTest::addColumn<QByteArray>("script");
    QTest::newRow("missing") << QByteArray();
    QTest::newRow("crashes") << QByteArray("kill -KILL $$");
    QTest::newRow("stuck") << QByteArray("exec sleep 60");
    QTest::newRow("talks nonsense") << QByteArray("echo 1 2 three");
  }

  void aFailingHelperCostsOnlyTheLooks() {
    QFETCH(QByteArray, script);
    const QTemporaryDir folder;
    QFile helper(folder.filePath("helper"));
    if (!script.isEmpty()) {
      QVERIFY(helper.open(QFile::WriteOnly));
      helper.write("#!/bin/sh\n" + script + '\n');
      helper.close();
      helper.setPermissions(QFile::ReadOwner | QFile::ExeOwner);
    }
    const Graph graph = residualGraph(3, 77);
    const Geometry geometry = arrange(graph, {helper.fileName(), std::chrono::milliseconds(200)});
    QVERIFY(geometry.problem.contains("Graphviz"));
    checkSound(graph, geometry);
  }

  void aKnownStructureNeedsNoHelper() {
    arrange(residualGraph(3, 78));
    QCOMPARE(arrange(residualGraph(50, 78), {"no such helper"}).problem, QString());
  }

  void itCanBeCancelled() {
    std::stop_source stop;
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(passlens::Cancelled, arrange(residualGraph(3, 79), {}, stop.get_token()));
  }
};

QTEST_GUILESS_MAIN(LayoutTest)
#include "LayoutTest.moc"
