#include "engine/outside/Process.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::engine {
namespace {

constexpr std::size_t kMostOutputBytes = std::size_t{256} << 20;

std::string errorText(int number) { return std::generic_category().message(number); }

/// A file in memory. Unlike a pipe, it never blocks the writer, and needs no reader while the program runs.
class Capture {
public:
  Capture() {
    if (descriptor_ < 0) invalid("cannot start a program: {}", errorText(errno));
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  std::size_t size() const {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
  }

  std::string text() const {
    std::string bytes(std::min(size(), kMostOutputBytes), '\0');
    bytes.resize(std::max<ssize_t>(pread(descriptor_, bytes.data(), bytes.size(), 0), 0));
    return bytes;
  }

private:
  int descriptor_ = memfd_create("passlens", MFD_CLOEXEC);
};

/// Only async-signal-safe calls may follow fork() in a program with threads.
[[noreturn]] void becomeProgram(char* const* arguments, int output, int errors, int startFailure) {
  setpgid(0, 0);
  // In a group of its own, it does not get the Ctrl+C that ends PassLens.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  execvp(arguments[0], arguments);
  const int number = errno;
  _exit(write(startFailure, &number, sizeof number) < 0 ? 126 : 127);
}

/// Leaves the child to be reaped, so that its group's number is not given to another before the group is killed.
bool hasEnded(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void killWithGroup(pid_t child, int signal) {
  kill(-child, signal);
  kill(child, signal);  // It may have left its group.
}

/// It gets a moment to tidy up, as it would if it were in the terminal's group.
void interrupt(pid_t child) {
  constexpr int kMilliseconds = 200;
  killWithGroup(child, SIGTERM);
  for (int waited = 0; waited < kMilliseconds && !hasEnded(child); ++waited)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  killWithGroup(child, SIGKILL);
}

std::string makeTemporaryFolder() {
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path() / "passlens-XXXXXX");
  if (!mkdtemp(name.data())) invalid("cannot make the folder {}: {}", printable(name), errorText(errno));
  return name;
}

}  // namespace

std::string ProcessResult::endText() const {
  if (end == End::TimedOut) return "ran out of time";
  return end == End::Exited
             ? fmt::format("exited with status {}", code)
             : fmt::format("was killed by signal {} ({})", code, sigdescr_np(code) ? sigdescr_np(code) : "unnamed");
}

std::string ProcessResult::lastWords() const {
  for (const std::string* stream : {&errors, &output}) {
    const std::vector<std::string_view> lines = linesOf(*stream);
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      const auto starts = [&](std::string_view start) { return line->starts_with(start); };
      if (!trimmed(*line).empty() && std::ranges::none_of(std::array{"INFO", "WARNING", "passlens: warning"}, starts))
        return std::string(trimmed(*line));
    }
  }
  return {};
}

std::string ProcessResult::failureText() const {
  constexpr std::size_t kLines = 5;
  constexpr std::size_t kBytes = 1000;
  const std::string_view said = trimmed(trimmed(errors).empty() ? output : errors);
  const std::vector<std::string_view> lines = linesOf(said.substr(said.size() - std::min(said.size(), kBytes)));
  if (said.empty()) return endText();
  return endText() + ": " + join(std::span(lines).last(std::min(lines.size(), kLines)), " / ", printable);
}

ProcessResult runProcess(std::span<const std::string> words, double timeoutSeconds, const std::stop_token& stop) {
  require(!words.empty(), "the command is empty");
  std::vector<std::string> owned(words.begin(), words.end());
  std::vector<char*> arguments(owned.size() + 1);
  std::ranges::transform(owned, arguments.begin(), [](std::string& word) { return word.data(); });

  const Capture output;
  const Capture errors;
  const Capture startFailure;
  const pid_t child = fork();
  if (child < 0) invalid("cannot start {}: {}", quote(words[0]), errorText(errno));
  if (child == 0) becomeProgram(arguments.data(), output.descriptor(), errors.descriptor(), startFailure.descriptor());
  setpgid(child, child);
  std::optional<OnInterrupt> untilReaped(std::in_place, [child] { interrupt(child); });

  using Seconds = std::chrono::duration<double>;
  const auto start = std::chrono::steady_clock::now();
  const auto saysTooMuch = [&] { return output.size() + errors.size() > kMostOutputBytes; };
  bool isLate = false;
  while (!hasEnded(child) && !isLate && !stop.stop_requested() && !saysTooMuch()) {
    const Seconds spent = std::chrono::steady_clock::now() - start;
    isLate = timeoutSeconds > 0 && spent.count() > timeoutSeconds;
    std::this_thread::sleep_for(std::clamp(spent / 20, Seconds(2e-4), Seconds(2e-2)));
  }
  killWithGroup(child, SIGKILL);
  untilReaped.reset();
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }

  throwIfStopped(stop);
  if (int number = 0; pread(startFailure.descriptor(), &number, sizeof number, 0) > 0)
    invalid("cannot start {}: {}", quote(words[0]), errorText(number));
  if (saysTooMuch()) invalid("{} wrote more than {} of messages", quote(words[0]), sizeText(kMostOutputBytes));
  using End = ProcessResult::End;
  return {.end = WIFEXITED(status) ? End::Exited
                 : isLate          ? End::TimedOut
                                   : End::Signalled,
          .code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
          .output = output.text(),
          .errors = errors.text()};
}

ScratchFolder::ScratchFolder() : path_(makeTemporaryFolder()) {}

void ScratchFolder::remove() const {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace passlens::engine
