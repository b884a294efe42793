#pragma once

#include <map>
#include <set>

#include "core/ir/Rewriter.h"

namespace passlens::passes {

/// Keeps the bags' lower info right while a pass moves reads and writes from bag to bag.
///
/// Lower info says only which back ends touch a bag. When one read goes, it cannot tell whether that was the back end's
/// last, and looking at all the others each time is slow for a bag with thousands of readers. So this counts them.
///
/// A read is one consumer of one of the bag's objects, a Shuffle from the bag, or an output on it. A write is one of
/// its objects' producers, an instruction that updates it, or an input on it. Permutes make no writes, since what they
/// fill belongs to the back end that it is filled for.
class LowerInfoUpdater {
public:
  LowerInfoUpdater(const Rewriter& rewriter, const Module& module)
      : rewriter_(rewriter), module_(module), original_(module) {}

  void addRead(Editor& editor, BagId bag, BackendId backend) { count(editor, {bag, Access::Read, backend}, 1); }
  void removeRead(Editor& editor, BagId bag, BackendId backend) { count(editor, {bag, Access::Read, backend}, -1); }
  void addWrite(Editor& editor, BagId bag, BackendId backend) { count(editor, {bag, Access::Write, backend}, 1); }
  void removeWrite(Editor& editor, BagId bag, BackendId backend) { count(editor, {bag, Access::Write, backend}, -1); }
  void moveRead(Editor& editor, BagId from, BagId to, BackendId backend);

  /// Commits the change. If that is refused, as when the user has switched it off, its counts are taken back.
  void commit(Change& change);

private:
  enum class Access { Read, Write };
  struct Key {
    BagId bag;
    Access access;
    BackendId backend;

    auto operator<=>(const Key&) const = default;
  };

  void countAccessesTo(BagId bag);
  void count(Editor& editor, const Key& key, int step);

  const Rewriter& rewriter_;
  const Module& module_;
  Module original_;  ///< As it was at the start. A bag is counted there when a change first touches it.
  std::set<BagId> counted_;
  std::map<Key, int> counts_;
  std::vector<std::pair<Key, int>> uncommitted_;
};

/// The back end of the instruction that a consumer is, or is part of. Nothing if that is free or has none.
std::optional<BackendId> backendOfConsumer(const Module& module, EntityRef consumer);

}  // namespace passlens::passes
