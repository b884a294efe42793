#include "core/formats/Files.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/formats/FileMapping.h"
#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

constexpr std::size_t kMostRead = std::size_t{256} << 20;
std::atomic<std::size_t> mostReadByChoice = kMostRead;

[[noreturn]] void failOn(std::string_view action, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  invalid("cannot {} {}: {}", action, printable(path.string()), reason);
}

class Descriptor {
public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  operator int() const { return number_; }

private:
  int number_;
};

/// The signal handler reads only the atomics. The rest is under `mappingsMutex`.
struct Mapping {
  std::atomic<std::byte*> begin = nullptr;
  std::atomic<std::size_t> size = 0;
  int descriptor = -1;
  timespec modified{};
};

std::array<Mapping, 64> mappings;
std::mutex mappingsMutex;
struct sigaction previousBusAction;

/// Reading a mapped file past its new end raises SIGBUS. Zeros take the file's place, so that the read can go on.
void onBusError(int /*signal*/, siginfo_t* info, void* /*context*/) {
  auto* address = static_cast<std::byte*>(info->si_addr);
  for (const Mapping& mapping : mappings) {
    std::byte* begin = mapping.begin;
    if (begin && address >= begin && address < begin + mapping.size &&
        mmap(begin, mapping.size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
      return;
    }
  }
  sigaction(SIGBUS, &previousBusAction, nullptr);
}

Bytes mapFile(const Descriptor& file, const struct stat& status, const std::filesystem::path& path) {
  static std::once_flag guarded;
  std::call_once(guarded, [] {
    struct sigaction action{};
    action.sa_sigaction = onBusError;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &previousBusAction);
  });

  const std::lock_guard lock(mappingsMutex);
  for (Mapping& mapping : mappings) {
    if (mapping.begin) continue;
    void* memory = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (memory == MAP_FAILED) failOn("map", path);
    mapping.descriptor = fcntl(file, F_DUPFD_CLOEXEC, 0);
    mapping.modified = status.st_mtim;
    mapping.size = status.st_size;
    mapping.begin = static_cast<std::byte*>(memory);
    const auto release = [&mapping](const std::byte*) {
      const std::lock_guard held(mappingsMutex);
      munmap(mapping.begin.exchange(nullptr), mapping.size);
      close(mapping.descriptor);
    };
    return {std::shared_ptr<const std::byte>(mapping.begin.load(), release), mapping.size};
  }
  unsupported("more than {} large files are open", mappings.size());
}

void writeParts(int file, std::span<const std::string_view> parts, const std::filesystem::path& path,
                const std::stop_token& stop) {
  constexpr std::size_t kChunkBytes = 16 << 20;
  for (std::string_view part : parts) {
    while (!part.empty()) {
      throwIfStopped(stop);
      const ssize_t written = write(file, part.data(), std::min(part.size(), kChunkBytes));
      if (written < 0 && errno != EINTR) failOn("write", path);
      if (written > 0) part.remove_prefix(written);
    }
  }
}

}  // namespace

void mapSmallerFilesToo() { mostReadByChoice = std::size_t{8} << 20; }

Bytes readFile(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) failOn("read", path);
  if (!S_ISREG(status.st_mode)) invalid("cannot read {}: it is not a regular file", printable(path.string()));
  // Half of the mappings are kept for the files that must have one.
  const std::size_t mostRead = mappings[mappings.size() / 2].begin ? kMostRead : mostReadByChoice.load();
  if (static_cast<std::size_t>(status.st_size) >= mostRead) return mapFile(file, status, path);

  Buffer content(status.st_size);
  std::size_t size = 0;
  while (size < content.size()) {
    const ssize_t count = read(file, content.data() + size, content.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) failOn("read", path);
    if (count > 0) size += count;
  }
  return std::move(content).freeze().slice(0, size);
}

std::filesystem::path pathWithin(const std::filesystem::path& folder, const std::string& name) {
  std::error_code error;
  const std::filesystem::path base = std::filesystem::canonical(folder, error);
  std::filesystem::path path = error ? base : std::filesystem::weakly_canonical(base / name, error);
  if (error || std::mismatch(base.begin(), base.end(), path.begin(), path.end()).first != base.end()) {
    invalid("{} is not inside the model's folder", quote(name));
  }
  return path;
}

bool mappedFileChanged() {
  const std::lock_guard lock(mappingsMutex);
  for (const Mapping& mapping : mappings) {
    struct stat status{};
    if (!mapping.begin || fstat(mapping.descriptor, &status) != 0) continue;
    if (static_cast<std::size_t>(status.st_size) != mapping.size || status.st_mtim.tv_sec != mapping.modified.tv_sec ||
        status.st_mtim.tv_nsec != mapping.modified.tv_nsec) {
      return true;
    }
  }
  return false;
}

void writeFile(const std::filesystem::path& path, std::span<const std::string_view> parts,
               const std::stop_token& stop) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {  // A device or a pipe cannot be replaced.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file < 0) failOn("write", path);
    return writeParts(file, parts, path, stop);
  }

  static std::atomic<unsigned> serial = 0;
  const std::filesystem::path target = exists ? std::filesystem::canonical(path) : path;
  const std::filesystem::path draft = target.parent_path() / fmt::format(".passlens-{}-{}", getpid(), serial++);
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file < 0) failOn("write", path);
  try {
    if (exists) fchmod(file, existing.st_mode & 0777);
    writeParts(file, parts, path, stop);
    if (fsync(file) != 0) failOn("write", path);
    throwIfStopped(stop);
    if (rename(draft.c_str(), target.c_str()) != 0) failOn("write", path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace passlens
