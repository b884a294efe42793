#include "core/formats/FileMapping.h"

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

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

constexpr std::size_t kMostRead = std::size_t{256} << 20;
std::atomic<std::size_t> mostReadByChoice = kMostRead;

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

/// Maps the file in front of a page of zeros, so that a vector load of its last bytes cannot fault.
void* mapWithSlack(int file, std::size_t size) {
  void* room = mmap(nullptr, size + Buffer::kSlack, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return room;
  void* memory = mmap(room, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);
  if (memory == MAP_FAILED) munmap(room, size + Buffer::kSlack);
  return memory;
}

}  // namespace

void mapSmallerFilesToo() { mostReadByChoice = std::size_t{8} << 20; }

bool isWorthMapping(std::size_t size) {
  // Half of the mappings are kept for the files that must have one.
  return size >= (mappings[mappings.size() / 2].begin ? kMostRead : mostReadByChoice.load());
}

Bytes mapFile(int file, const std::filesystem::path& path) {
  static std::once_flag guarded;
  std::call_once(guarded, [] {
    struct sigaction action{};
    action.sa_sigaction = onBusError;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &previousBusAction);
  });

  struct stat status{};
  fstat(file, &status);
  const std::lock_guard lock(mappingsMutex);
  for (Mapping& mapping : mappings) {
    if (mapping.begin) continue;
    void* memory = mapWithSlack(file, status.st_size);
    if (memory == MAP_FAILED)
      invalid("cannot map {}: {}", printable(path.string()), std::generic_category().message(errno));
    mapping.descriptor = fcntl(file, F_DUPFD_CLOEXEC, 0);
    mapping.modified = status.st_mtim;
    mapping.size = status.st_size;
    mapping.begin = static_cast<std::byte*>(memory);
    const auto release = [&mapping](const std::byte*) {
      const std::lock_guard held(mappingsMutex);
      munmap(mapping.begin.exchange(nullptr), mapping.size + Buffer::kSlack);
      close(mapping.descriptor);
    };
    return {std::shared_ptr<const std::byte>(mapping.begin.load(), release), mapping.size};
  }
  unsupported("more than {} large files are open", mappings.size());
}

bool isMapped(std::span<const std::byte> bytes) {
  const std::lock_guard lock(mappingsMutex);
  return std::ranges::any_of(mappings, [&](const Mapping& mapping) {
    const std::byte* begin = mapping.begin;
    return begin && bytes.data() >= begin && bytes.data() + bytes.size() <= begin + mapping.size;
  });
}

void releaseMappedPages(std::span<const std::byte> bytes) {
  if (!isMapped(bytes)) return;
  const std::size_t intoPage = reinterpret_cast<std::uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data() - intoPage), bytes.size() + intoPage, MADV_DONTNEED);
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

}  // namespace passlens
