#pragma once

#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Memory.h"

namespace passlens::runtime::vulkan {

/// One command buffer, recorded once and run many times. It adds a barrier only where a command depends on an earlier
/// one, so that the device can run independent commands at the same time.
class Program {
public:
  struct Interval {
    double start = 0;  ///< In seconds since the first timer started.
    double seconds = 0;
  };

  Program(std::shared_ptr<Device> device, std::uint32_t timers = 0);
  ~Program();

  /// These add a copy, and return its staging memory: for the host to fill before each run, or to read after it.
  std::span<std::byte> upload(const Region& into);
  std::span<std::byte> download(const Region& from);
  void clear(const Region& region);
  /// Device memory that lasts as long as the program.
  Region temporary(std::uint64_t size) { return temporaries_.allocate(size); }

  /// `find` gives the regions of the plan's inputs, outputs and packings. `context` names the plan in error messages.
  void add(const Plan& plan, const std::function<Region(const Source&)>& find, const std::string& context = {});

  /// Times the commands between these two. They start only when all earlier ones have finished.
  void startTimer();
  void stopTimer();

  /// Throws InvalidInput if a shader met an index out of range. No command may be added afterwards.
  void run();

  /// One for each timer, from the last run. They are zero on a device that has no clock.
  std::vector<Interval> intervals() const;

private:
  struct Handles;
  /// Where a shader reports an index out of range.
  struct Fault {
    std::byte* word;
    std::string context;
  };

  void dispatch(const Dispatch& dispatch, const std::array<Region, kBindings>& regions);
  void copy(const Region& from, const Region& into);
  void barrierIfNeeded(std::span<const Region> reads, const Region& written);
  void barrier();

  std::shared_ptr<Device> device_;
  Pool temporaries_, uploads_, downloads_;
  Region unused_;  ///< For the bindings that a shader does not read.
  std::unique_ptr<Handles> handles_;
  std::uint32_t timestampCount_ = 0;
  bool recording_ = true;
  std::vector<Region> reads_, writes_;  ///< Since the last barrier.
  std::vector<Fault> faults_;
};

}  // namespace passlens::runtime::vulkan
