#include "core/formats/Files.h"

#include <algorithm>
#include <atomic>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/formats/FileMapping.h"
#include "core/support/Error.h"
#include "core/support/Interruption.h"
#include "core/support/Text.h"

namespace passlens {
namespace {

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

Bytes readFile(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) failOn("read", path);
  if (!S_ISREG(status.st_mode)) invalid("cannot read {}: it is not a regular file", printable(path.string()));
  if (isWorthMapping(status.st_size)) return mapFile(file, path);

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

void writeFile(const std::filesystem::path& path, std::span<const std::string_view> parts,
               const std::stop_token& stop) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {  // A device or a pipe cannot be replaced.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file < 0) failOn("write", path);
    return writeParts(file, parts, path, stop);
  }

  if (exists && access(path.c_str(), W_OK) != 0) failOn("write", path);  // Renaming would ignore its protection.
  static std::atomic<unsigned> serial = 0;
  const std::filesystem::path target = exists ? std::filesystem::canonical(path) : path;
  const std::filesystem::path draft = target.parent_path() / fmt::format(".passlens-{}-{}", getpid(), serial++);
  const OnInterrupt removeDraft([&] { unlink(draft.c_str()); });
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
