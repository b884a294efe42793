#include "engine/compare/Dump.h"

#include <algorithm>
#include <unordered_map>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "engine/measures/RealValues.h"

namespace passlens::engine::compare {
namespace {

namespace fs = std::filesystem;

/// Tools replace what a file's name cannot hold in many ways.
std::string withPlainPunctuation(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name) {
    const bool kept = c >= 0x80 || std::isalnum(c);
    if (kept || !plain.ends_with('_')) plain += kept ? static_cast<char>(c) : '_';
  }
  return plain;
}

/// "tensor_007" is tensor_7.
std::string withoutLeadingZeros(std::string name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  while (digits + 1 < name.size() && name[digits] == '0') name.erase(digits, 1);
  return name;
}

/// The names that an entry may have. Each leads to a tensor of the graph, to kOther or to kAmbiguous.
class EntryNames {
public:
  static constexpr int kOther = -1;
  static constexpr int kAmbiguous = -2;

  EntryNames(const Side& side, const TensorGraph& graph) {
    const Module& module = side.entry();
    for (const ObjectId id : module.all<Object>()) {
      const Object& object = module[id];
      if (!object.name.empty()) {
        offer(exact_, object.name, graph.find(id));
        offer(plain_, withPlainPunctuation(object.name), graph.find(id));
      }
      // A stage that no pass has touched has the file's indices as its ids.
      for (const std::string& prefix :
           {std::string(), std::string("tensor_"), fmt::format("tensor_{}_", module.id().value)})
        offer(numbered_, prefix + std::to_string(id.value), graph.find(id));
    }
    for (int i = 0; i < graph.inputCount(); ++i) offer(numbered_, fmt::format("input_{}", i), i);
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      offer(numbered_, fmt::format("output_{}", i), graph.outputs()[i]);
  }

  /// Tensors are often called input_1 or 7 themselves, so a dump is read by number only if more of it is explained so.
  std::vector<std::optional<int>> resolve(std::span<const std::string> entries) const {
    std::vector<std::optional<int>> byName;
    std::vector<std::optional<int>> byNumber;
    for (const std::string& entry : entries) {
      const std::string stem = entry.substr(0, entry.rfind('.'));
      const std::optional<int> exact = lookUp(exact_, stem);
      byName.push_back(exact ? exact : lookUp(plain_, withPlainPunctuation(stem)));
      byNumber.push_back(lookUp(numbered_, withoutLeadingZeros(stem)));
    }
    if (std::ranges::count(byNumber, std::optional<int>()) < std::ranges::count(byName, std::optional<int>()))
      std::swap(byName, byNumber);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (!byName[i]) byName[i] = byNumber[i];
    }
    return byName;
  }

private:
  using Table = std::unordered_map<std::string, int>;

  static void offer(Table& table, const std::string& name, int tensor) {
    int& known = table.emplace(name, tensor).first->second;
    if (known != tensor) known = kAmbiguous;
  }

  static std::optional<int> lookUp(const Table& table, const std::string& name) {
    const auto found = table.find(name);
    return found == table.end() || found->second == kAmbiguous ? std::nullopt : std::optional(found->second);
  }

  Table exact_;
  Table plain_;
  Table numbered_;
};

/// In the tensor's own type, or else as float32 real values.
Tensor fromRaw(const Bytes& file, const TensorSpec& spec) {
  const ElementType type = byteSize(spec.type, spec.count()) == file.size() ? spec.type : ElementType::Float32;
  require(byteSize(type, spec.count()) == file.size(), "expected {}, found {} bytes", specText(spec), file.size());
  return {TensorSpec{type, spec.shape}, Bytes::copyOf(file.text())};
}

Tensor withChannelsLast(const Tensor& array, const Shape& shape) {
  if (shape.size() != 4 || array.shape == shape || array.shape != Shape{shape[0], shape[3], shape[1], shape[2]})
    return array;
  Buffer turned(array.data.size());
  gather(Layout::channelsFirst(shape), shape, bytesOf(array.type), array.data.data(), turned.data());
  return {{array.type, shape}, std::move(turned).freeze()};
}

}  // namespace

Dump::Dump(const fs::path& path, const Side& side, const TensorGraph& graph)
    : path_(path), graph_(graph), entries_(graph.size()) {
  const std::vector<std::string> names = listEntries();
  require(!names.empty(), "{} holds no .npy, .bin or .raw file", printable(path.string()));
  const std::vector<std::optional<int>> tensors = EntryNames(side, graph).resolve(names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!tensors[i]) {
      unknownEntries_.push_back(names[i]);
    } else if (*tensors[i] >= 0) {
      entries_[*tensors[i]] = names[i];
    }
  }
  if (std::all_of(entries_.begin() + graph.inputCount(), entries_.end(), std::mem_fn(&std::string::empty))) {
    invalid("nothing in {} is named after a tensor that the model computes, by name or index; it has {}",
            printable(path.string()), quote(names.front()));
  }
}

std::vector<std::string> Dump::listEntries() {
  std::vector<std::string> names;
  if (std::error_code error; fs::is_directory(path_, error)) {
    for (fs::recursive_directory_iterator file(path_, error), end; !error && file != end; file.increment(error))
      names.push_back(file->path().lexically_relative(path_).generic_string());
    require(!error, "cannot read {}: {}", printable(path_.string()), error.message());
  } else {
    const Bytes file = readFile(path_);
    require(file.text().starts_with("PK"), "{} is neither a folder nor a .npz file", printable(path_.string()));
    for (ArchiveEntry& entry : listArchive(file)) names.push_back(std::move(entry.name));
    archive_.emplace(file);
  }
  std::erase_if(names, [](const std::string& name) {
    return !name.ends_with(".npy") && !name.ends_with(".bin") && !name.ends_with(".raw");
  });
  std::ranges::sort(names);
  return names;
}

Tensor Dump::read(int tensor, const Shape& shape) const try {
  const std::string& entry = entries_[tensor];
  const TensorSpec& spec = graph_[tensor].spec;
  const Bytes file = archive_ ? archive_->read(entry) : readFile(path_ / entry);
  Tensor array = entry.ends_with(".npy") ? readNpy(file) : fromRaw(file, {spec.type, shape});
  if (!holdsNumbers(array)) return array;
  array = withChannelsLast(array, shape);
  if (isInteger(array.type) && spec.isQuantized()) array.quantization = spec.quantization;
  require(!isInteger(array.type) || !isFloat(spec.type),
          "it is {}, but the tensor is {}; dump real values, or compare the quantised model", specText(array),
          specText(spec));
  return array;
} catch (const InvalidInput&) {
  rethrowWithContext(printable((path_ / entries_[tensor]).string()));
}

}  // namespace passlens::engine::compare
