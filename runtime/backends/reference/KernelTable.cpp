#include "runtime/backends/reference/KernelTable.h"

#include "core/support/Error.h"
#include "runtime/phases/HostBackend.h"

namespace passlens::runtime::reference {
namespace {

class PlainKernel final : public Kernel {
public:
  explicit PlainKernel(KernelFunction function) : function_(function) {}

  void run(const OpCall& call, RunContext& context) override { function_(call, context); }
  std::string description() const override { return "plain loops"; }

private:
  KernelFunction function_;
};

class TableBackend final : public HostBackend {
public:
  explicit TableBackend(const KernelTable& table) : table_(&table) {}

  std::optional<std::string> decline(const OpCall& call) const override {
    if (!table_->has(call.kind)) return "there is no kernel for this operator";
    if (!table_->find(call)) return "no kernel takes " + signatureText(call) + " with these attributes";
    return std::nullopt;
  }

  std::unique_ptr<Kernel> prepareOwn(const OpCall& call) override;

private:
  const KernelTable* table_;
};

std::unique_ptr<Kernel> TableBackend::prepareOwn(const OpCall& call) {
  // A kernel that accepted dynamic shapes may refuse the actual ones.
  if (const std::optional<std::string> reason = decline(call)) throw Unsupported(*reason);
  return std::make_unique<PlainKernel>(table_->find(call));
}

}  // namespace

KernelFunction KernelTable::find(const OpCall& call) const {
  if (const auto found = entries_.find(call.kind); found != entries_.end()) {
    for (const Entry& entry : found->second) {
      if (entry.accepts(call)) return entry.run;
    }
  }
  return nullptr;
}

const KernelTable& referenceKernels() {
  static const KernelTable kTable = [] {
    KernelTable table;
    addNumericKernels(table);
    addStructuralKernels(table);
    return table;
  }();
  return kTable;
}

BackendRegistration registration() {
  return {{"reference", MemorySpace::Host, 0x8a46ad},
          [](const BackendOptions&) { return makeTableBackend(referenceKernels()); },
          BackendRole::Reference};
}

std::unique_ptr<Backend> makeTableBackend(const KernelTable& table) { return std::make_unique<TableBackend>(table); }

}  // namespace passlens::runtime::reference
