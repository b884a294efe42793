#pragma once

namespace passlens::views {

enum class GraphView { Op, Object, Bag, Lowering };

}  // namespace passlens::views
