#pragma once

#include <filesystem>
#include <stop_token>

#include "core/support/Interruption.h"
#include "engine/outside/CommandWords.h"

namespace passlens::engine {

struct ProcessResult {
  enum class End : std::uint8_t { Exited, Signalled, TimedOut };

  End end = End::Exited;
  int code = 0;  ///< The exit status, or the signal.
  std::string output;
  std::string errors;

  bool succeeded() const { return end == End::Exited && code == 0; }
  /// "exited with status 2", "was killed by Segmentation fault", "ran out of time".
  std::string endText() const;
  /// Likewise, followed by the last lines that it wrote.
  std::string failureText() const;
  /// The last thing that it said, apart from routine log lines.
  std::string lastWords() const;
};

/// Runs a program from PATH, with no input, and waits for it. Whatever it started ends with it. A timeout of 0 is none.
/// Throws InvalidInput if it cannot start or writes more than 256 MB, and Cancelled.
ProcessResult runProcess(std::span<const std::string> words, double timeoutSeconds = 0,
                         const std::stop_token& stop = {});

/// A private folder for the files of a command, removed with this object or when a signal ends the program.
class ScratchFolder {
public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove(); }

  const std::filesystem::path& path() const { return path_; }

private:
  void remove() const;

  std::filesystem::path path_;
  OnInterrupt onInterrupt_{[this] { remove(); }};
};

}  // namespace passlens::engine
