// Puts the operators in an order in which fewer bytes are needed at once, the model's inputs and outputs included.
//
// It is a beam search. Orders grow by one operator at a time; of those that have run the same set of operators only
// the best is kept, and of the rest those with the lowest peaks. On narrow graphs nothing is cut, and the result is the
// best order there is.
#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <unordered_set>
#include <utility>

#include "core/formats/OfflinePlan.h"
#include "core/ir/Queries.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/graph/Dataflow.h"

namespace passlens::passes {
namespace {

constexpr std::size_t kWidestBeam = 256;
/// Each step copies a count for every operator, so the beam narrows with the square of their number.
constexpr std::size_t kMostCountsCopied = 50'000'000;

class OrderSearch {
public:
  /// Operators are numbered by their present positions.
  struct Partial {
    std::vector<std::uint32_t> order;
    std::vector<std::uint32_t> ready;
    std::vector<std::uint32_t> waitsFor;   ///< By operator: how many must still run before it.
    std::vector<std::uint32_t> usersLeft;  ///< By tensor.
    std::uint64_t key = 0;                 ///< A hash of the set of operators that have run.
    std::int64_t live = 0;
    std::int64_t peak = 0;
  };

  OrderSearch(const Module& module, std::span<const InstrId> program) : operators_(program.size()) {
    start_.waitsFor.resize(program.size());
    findTensors(module, program);
    findDependences(module, program);
    std::mt19937_64 random;
    for (std::uint32_t i = 0; i < program.size(); ++i) {
      operators_[i].key = random();
      if (start_.waitsFor[i] == 0) start_.ready.push_back(i);
    }
  }

  std::int64_t presentPeak() const {
    Partial partial = start_;
    for (std::uint32_t i = 0; i < operators_.size(); ++i) take(partial, stepOf(partial, i));
    return partial.peak;
  }

  /// Nothing if it finds no order with a peak below `limit`.
  std::optional<Partial> bestBelow(std::int64_t limit, const std::stop_token& stop) const {
    const std::size_t count = operators_.size();
    const std::size_t width = std::clamp<std::size_t>(kMostCountsCopied / (count * count), 1, kWidestBeam);
    std::vector<Partial> beam{start_};
    for (std::size_t done = 0; done < count && !beam.empty(); ++done) {
      throwIfStopped(stop);
      std::vector<Step> steps;
      for (const Partial& partial : beam) {
        for (const std::uint32_t next : partial.ready) {
          if (const Step step = stepOf(partial, next); step.peak < limit) steps.push_back(step);
        }
      }
      std::ranges::stable_sort(steps, {}, [](const Step& step) { return std::tuple(step.peak, step.live, step.next); });
      std::vector<Partial> grown;
      std::unordered_set<std::uint64_t> seen;
      for (const Step& step : steps) {
        if (grown.size() < width && seen.insert(step.from->key ^ operators_[step.next].key).second)
          take(grown.emplace_back(*step.from), step);
      }
      beam = std::move(grown);
    }
    return beam.empty() ? std::nullopt : std::optional(beam.front());
  }

private:
  struct Tensor {
    std::int64_t bytes = 0;
    std::uint32_t users = 0;
    bool isInput = false;
    bool isOutput = false;
  };
  struct Operator {
    std::vector<std::uint32_t> tensors;
    std::set<std::uint32_t> followers;
    std::uint64_t key = 0;
  };
  struct Step {
    const Partial* from;
    std::uint32_t next;
    std::int64_t live;
    std::int64_t peak;
  };

  void findTensors(const Module& module, std::span<const InstrId> program) {
    const std::vector<PlannedUse> uses = arenaUses(module);
    std::map<BagId, std::uint32_t> numbers;
    for (std::size_t i = 0; i < program.size(); ++i) {
      std::set<BagId> bags;
      for (const BagId bag : bagsRead(module, program[i])) bags.insert(bag);
      for (const BagId bag : bagsWritten(module, program[i])) bags.insert(bag);
      for (const BagId bag : bags) {
        if (uses[bag.value].bytes == 0) continue;
        const auto [entry, isNew] = numbers.emplace(bag, tensors_.size());
        if (isNew) tensors_.push_back({uses[bag.value].bytes, 0, isInput(module, bag), isOutput(module, bag)});
        ++tensors_[entry->second].users;
        operators_[i].tensors.push_back(entry->second);
      }
    }
    for (const Tensor& tensor : tensors_) {
      start_.usersLeft.push_back(tensor.users);
      if (tensor.isInput) start_.live += tensor.bytes;
    }
  }

  /// A write of a bag keeps its place among all uses of that bag, and operators with side effects keep their order.
  void findDependences(const Module& module, std::span<const InstrId> program) {
    std::map<BagId, std::uint32_t> lastWriter;
    std::map<BagId, std::vector<std::uint32_t>> readersSince;
    std::optional<std::uint32_t> lastImpure;
    for (std::uint32_t i = 0; i < program.size(); ++i) {
      const auto follow = [&](std::uint32_t earlier) {
        if (earlier != i && operators_[earlier].followers.insert(i).second) ++start_.waitsFor[i];
      };
      for (const BagId bag : bagsRead(module, program[i])) {
        if (lastWriter.contains(bag)) follow(lastWriter[bag]);
        readersSince[bag].push_back(i);
      }
      for (const BagId bag : bagsWritten(module, program[i])) {
        if (lastWriter.contains(bag)) follow(lastWriter[bag]);
        for (const std::uint32_t reader : std::exchange(readersSince[bag], {})) follow(reader);
        lastWriter[bag] = i;
      }
      if (isPure(module, program[i])) continue;
      if (lastImpure) follow(*lastImpure);
      lastImpure = i;
    }
  }

  Step stepOf(const Partial& from, std::uint32_t next) const {
    std::int64_t during = from.live;
    std::int64_t freed = 0;
    for (const std::uint32_t number : operators_[next].tensors) {
      const Tensor& tensor = tensors_[number];
      if (from.usersLeft[number] == tensor.users && !tensor.isInput) during += tensor.bytes;
      if (from.usersLeft[number] == 1 && !tensor.isOutput) freed += tensor.bytes;
    }
    return {&from, next, during - freed, std::max(from.peak, during)};
  }

  void take(Partial& partial, const Step& step) const {
    const Operator& next = operators_[step.next];
    partial.order.push_back(step.next);
    std::erase(partial.ready, step.next);
    for (const std::uint32_t follower : next.followers) {
      if (--partial.waitsFor[follower] == 0) partial.ready.push_back(follower);
    }
    for (const std::uint32_t number : next.tensors) --partial.usersLeft[number];
    partial.key ^= next.key;
    partial.live = step.live;
    partial.peak = step.peak;
  }

  std::vector<Operator> operators_;
  std::vector<Tensor> tensors_;
  Partial start_;
};

class OrderForMemory final : public Pass {
public:
  OrderForMemory()
      : Pass({"order-for-memory", "Reorders the operators so that fewer bytes are needed at once.", Exactness::Exact}) {
  }

  void run(PassContext& context) const override {
    for (const Module& module : context.model().modules()) {
      const std::vector<InstrId> program = module.program();
      if (program.size() < 2) continue;
      if (module.blocks().size() > 1) {
        context.rewriter.decline({module.id(), program.front()},
                                 "it is split into phases already; run this pass before lowering");
        continue;
      }
      const OrderSearch search(module, program);
      const std::int64_t before = search.presentPeak();
      const std::optional<OrderSearch::Partial> best = search.bestBelow(before, context.stop);
      if (!best) {
        context.rewriter.decline({module.id(), program.front()},
                                 fmt::format("no order was found that needs less than {} at once", sizeText(before)));
        continue;
      }
      Change change = context.rewriter.begin(
          {module.id()},
          fmt::format("this order needs {} at once, and the old one {}", sizeText(best->peak), sizeText(before)));
      for (const std::uint32_t position : best->order) change.append(module.blocks().front(), program[position]);
      change.commit();
    }
  }
};

}  // namespace

const Pass& orderForMemory() { return instanceOf<OrderForMemory>(); }

}  // namespace passlens::passes
