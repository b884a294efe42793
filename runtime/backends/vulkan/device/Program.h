#pragma once

#include <stop_token>

#include "runtime/backends/vulkan/Plan.h"
#include "runtime/backends/vulkan/device/Memory.h"

namespace passlens::runtime::vulkan {

/// Commands that are recorded once and run many times. It adds a barrier only where a command depends on an earlier
/// one, so that the device can run independent commands at the same time. It starts another submission wherever the
/// estimated work would exceed a plan's limit, if need be within a dispatch.
class Program {
public:
  struct Interval {
    double start = 0;  ///< In seconds since the first timer started.
    double seconds = 0;
  };

  explicit Program(std::shared_ptr<Device> device);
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

  /// Compiles the pipelines and fills the command buffers, unless that is done. No command may be added afterwards.
  void finish(const std::stop_token& stop = {});
  /// Throws InvalidInput if a shader met an index out of range, and Cancelled between two submissions.
  void run(const std::stop_token& stop = {});

  /// One for each timer, from the last run. They are zero on a device that has no clock.
  std::vector<Interval> intervals() const;

private:
  struct Handles;
  /// Where a shader reports an index out of range.
  struct Fault {
    std::byte* word;
    std::string context;
  };

  /// Some bytes of a buffer that a command uses.
  struct Use {
    const Allocation* allocation;
    Footprint bytes;
    std::optional<Footprint> stripes;  ///< Those that a copy in a shader writes. Two such copies can run together.
  };

  static Use useOf(const Region& region);
  Region regionFor(const Source& source, const std::function<Region(const Source&)>& find, const std::string& context);
  void dispatch(const Dispatch& dispatch, const std::array<Region, kBindings>& regions, std::int64_t workLimit);
  void copy(const Region& from, const Region& into);
  void startSubmission();
  void barrierIfNeeded(std::span<const Use> reads, const Use& written);
  void barrier();

  std::shared_ptr<Device> device_;
  Pool temporaries_, uploads_, downloads_;
  Region unused_;   ///< For the bindings that a shader does not read.
  Region scratch_;  ///< All plans share it.
  std::unique_ptr<Handles> handles_;
  std::uint32_t timestampCount_ = 0;
  std::int64_t work_ = 0;  ///< Of the last submission.
  bool finished_ = false;
  std::vector<Use> reads_, writes_;  ///< Since the last barrier.
  std::vector<Fault> faults_;
};

}  // namespace passlens::runtime::vulkan
