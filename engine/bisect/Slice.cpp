#include "engine/bisect/Slice.h"

#include <algorithm>
#include <set>

#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "engine/extract/ModuleCopy.h"
#include "engine/extract/Part.h"

namespace passlens::engine {

Slice sliceOf(const Module& module, std::span<const InstrId> instrs) {
  for (const InstrId id : instrs) {
    if (!calleesOf(module, id).empty()) unsupported("{} calls a subgraph, so it cannot run alone", label(id));
  }
  ModelBuilder builder(1);
  Editor editor = builder.edit({0});
  const std::map<ModuleId, ModuleId> noCallees;
  const ModuleCopy copy(module, inProgramOrder(module, instrs), {}, noCallees, Numbering::OfSource, editor);
  std::set<BagId> read;
  std::set<BagId> written;
  for (const InstrId id : instrs) {
    std::ranges::copy(bagsRead(module, id), std::inserter(read, read.end()));
    std::ranges::copy(bagsWritten(module, id), std::inserter(written, written.end()));
  }

  Slice slice{.outputs = {written.begin(), written.end()}};
  std::ranges::copy_if(read, std::back_inserter(slice.inputs),
                       [&](BagId bag) { return !module[bag].isConstant() && !written.contains(bag); });
  for (const BagId bag : slice.inputs) editor.add(Input{{wholeView(editor.module(), copy.copyOf(bag))}});
  for (const BagId bag : slice.outputs) editor.add(Output{{wholeView(editor.module(), copy.copyOf(bag))}});
  slice.model = std::move(builder).finish();
  return slice;
}

}  // namespace passlens::engine
