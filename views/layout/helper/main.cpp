// passlens-layout: runs Graphviz's dot apart from the window, because it may abort and cannot be cancelled.
// Reads DOT graphs whose nodes are named, and whose edges have ids, 0, 1, ... For each it writes one line: every
// node's centre, then for every edge a count and that many Bézier points. y grows downwards.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <gvc.h>

namespace {

void printPoint(const pointf& point) { std::printf("%.1f %.1f ", point.x, -point.y); }

void printGeometry(Agraph_t* graph) {
  std::string idAttribute = "id";
  std::vector<Agedge_t*> edges(agnedges(graph));
  for (int index = 0; index < agnnodes(graph); ++index) {
    Agnode_t* node = agnode(graph, std::to_string(index).data(), 0);
    printPoint(ND_coord(node));
    for (Agedge_t* edge = agfstout(graph, node); edge; edge = agnxtout(graph, edge)) {
      edges.at(std::stoul(agget(edge, idAttribute.data()))) = edge;
    }
  }
  for (Agedge_t* edge : edges) {
    const bezier* curve = ED_spl(edge) ? ED_spl(edge)->list : nullptr;
    const int count = curve ? static_cast<int>(curve->size) : 0;
    std::printf("%d ", count);
    for (int index = 0; index < count; ++index) printPoint(curve->list[index]);
  }
  std::puts("");
  std::fflush(stdout);
}

}  // namespace

int main() {
  GVC_t* context = gvContext();
  while (Agraph_t* graph = agread(stdin, nullptr)) {
    if (gvLayout(context, graph, "dot") != 0) return EXIT_FAILURE;
    printGeometry(graph);
    gvFreeLayout(context, graph);
    agclose(graph);
  }
  return EXIT_SUCCESS;
}
