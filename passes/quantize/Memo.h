// Results that are worked out once, for any thread.
#pragma once

#include <map>
#include <mutex>

#include "passes/Pass.h"

namespace passlens::passes {

template <class Key, class Value>
class Memo {
public:
  /// Two threads may both make a missing value, but all get the same one.
  template <class Make>
  const Value& get(const Key& key, Make make) const {
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    lock.unlock();
    Value value = make();
    lock.lock();
    return values_.try_emplace(key, std::move(value)).first->second;
  }

private:
  mutable std::mutex mutex_;
  mutable std::map<Key, Value> values_;
};

/// What passes have measured on some samples. A search runs the start of its pipeline again and again, on equal
/// stages. For each subject, only the measurement of the latest stage is kept.
class SampleMemo {
public:
  /// Calls measure() for a pointer to the value, unless the context's samples have a memo with the result for a stage
  /// like the present one.
  template <class Value, class Measure>
  static std::shared_ptr<const Value> recall(const PassContext& context, std::string_view subject, Measure measure) {
    return std::static_pointer_cast<const Value>(recallErased(context, subject, measure));
  }

private:
  static std::shared_ptr<const void> recallErased(const PassContext& context, std::string_view subject,
                                                  const std::function<std::shared_ptr<const void>()>& measure);

  std::mutex mutex_;
  std::map<std::string, std::pair<std::uint64_t, std::shared_ptr<const void>>, std::less<>> latest_;
};

}  // namespace passlens::passes
