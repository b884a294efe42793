#include "engine/target/TargetText.h"

#include <fmt/core.h>

#include "core/ir/Naming.h"
#include "core/support/Text.h"

namespace passlens::engine {

std::string runtimeText(const TargetReport& report) {
  return report.runtime + (report.device.empty() ? "" : " on " + report.device);
}

std::pair<std::string, std::string> figureText(const std::string& name, double value) {
  static const std::map<std::string, std::string> kTitles{{"arena_bytes", "least arena"},
                                                          {"global_data_bytes", "GlobalData"},
                                                          {"sram_bytes", "SRAM"},
                                                          {"flash_bytes", "flash"},
                                                          {"dram_bytes", "DRAM"},
                                                          {"npu_cycles", "estimated cycles, of the NPU alone"},
                                                          {"median_ms", "median time on this machine"}};
  const std::string& title = kTitles.contains(name) ? kTitles.at(name) : name;
  if (name.ends_with("_ms")) return {title, fmt::format("{:.3f} ms", value)};
  return {title, fmt::format("{}{}", value, name.ends_with("_bytes") ? " bytes" : "")};
}

std::string partitionsText(const TargetReport& report) {
  constexpr std::size_t kMostPartitionsListed = 12;
  const std::span<const Partition> all = report.partitions;
  if (all.size() == 1 && !all[0].isDelegated && all[0].place == report.target.name) return {};
  const auto partitionText = [](const Partition& each) {
    return fmt::format("{} on {}{}", each.instrs.size(), each.place,
                       each.module.value ? fmt::format(" in subgraph {}", each.module.value) : "");
  };
  const std::string text = join(all.first(std::min(all.size(), kMostPartitionsListed)), ", ", partitionText);
  return all.size() > kMostPartitionsListed ? fmt::format("{} and {} more", text, all.size() - kMostPartitionsListed)
                                            : text;
}

std::string transfersText(const TargetReport& report) {
  if (report.transfers.empty()) return {};
  std::uint64_t bytes = 0;
  for (const Transfer& transfer : report.transfers) bytes += transfer.bytes;
  return fmt::format("{}, {} in all", counted(report.transfers.size(), "tensor"), sizeText(bytes));
}

std::vector<std::vector<Rejection>> groupedRejections(const TargetReport& report) {
  std::vector<std::vector<Rejection>> groups;
  std::map<std::array<std::string, 3>, std::size_t> groupOf;
  for (const Rejection& rejection : report.rejected) {
    const std::string kind = instrName(report.model[rejection.instr.module], rejection.instr.entity.as<Instr>());
    const auto [group, isNew] = groupOf.insert({{kind, rejection.reason, rejection.cure}, groups.size()});
    (isNew ? groups.emplace_back() : groups[group->second]).push_back(rejection);
  }
  return groups;
}

}  // namespace passlens::engine
