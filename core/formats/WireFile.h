#pragma once

#include <filesystem>
#include <map>

#include "core/formats/Bytecode.h"
#include "core/formats/Wire.h"
#include "core/support/Allowance.h"

namespace passlens::wire {

template <class T>
std::size_t sizeOf(const flatbuffers::Vector<T>* vector) {
  return vector ? vector->size() : 0;
}

/// A model file whose structure has been verified, and the data that its indices and offsets lead to.
/// All methods throw InvalidInput for what is out of range. Whatever is copied comes out of the allowance.
class WireFile {
public:
  WireFile(const Bytes& file, FileFormat format, std::filesystem::path folder, Bytes weights);

  FileFormat format() const { return format_; }
  const wire::Model& model() const { return *GetModel(file_.data()); }
  Allowance& allowance() { return allowance_; }

  /// A copy of a vector that may be absent or, if its elements are 8 bytes wide, misaligned.
  template <class To, class From>
  std::vector<To> list(const flatbuffers::Vector<From>* vector) {
    allowance_.spend(sizeOf(vector), sizeof(To));
    std::vector<To> values(sizeOf(vector));
    for (std::size_t i = 0; i < values.size(); ++i) {
      From value;
      std::memcpy(&value, vector->Data() + i * sizeof value, sizeof value);
      values[i] = value;
    }
    return values;
  }

  /// Empty if it is absent.
  std::string text(const flatbuffers::String* string);

  /// A scalar in a slot that the schema leaves out.
  template <class T>
  T field(const void* table, flatbuffers::voffset_t slot, T absent) {
    const auto* fields = static_cast<const flatbuffers::Table*>(table);
    require(fields->VerifyField<T>(verifier_, slot, sizeof(T)), "a field lies outside the file");
    return fields->GetField<T>(slot, absent);
  }

  /// A table that the schema's union leaves open.
  template <class Table>
  const Table& checked(const void* table) {
    require(table && verifier_.VerifyTable(static_cast<const Table*>(table)), "its details are missing or corrupt");
    return *static_cast<const Table*>(table);
  }

  Bytes inlineBytes(const flatbuffers::Vector<std::uint8_t>* vector) const;
  Bytes buffer(std::uint32_t index);
  /// An NPU's program, or large custom options.
  Bytes programAt(FileRange range) { return bytesAt(range, programRanges_); }

  /// Where the data lies that buffer() and programAt() have found by offset.
  const std::vector<FileRange>& weightRanges() const { return weightRanges_; }
  const std::vector<FileRange>& programRanges() const { return programRanges_; }

  /// Also gives the name of its packing, if it has one.
  std::pair<Bytes, std::string> externalBuffer(std::uint32_t id);

  /// The bytes themselves if they suit the type's alignment; otherwise a copy, which is made once.
  Bytes aligned(const Bytes& bytes, ElementType type);

private:
  Bytes bytesAt(FileRange range, std::vector<FileRange>& found) const;
  Bytes externalFile(const std::string& name);

  Bytes file_;
  FileFormat format_;
  std::filesystem::path folder_;
  Bytes weights_;  ///< From a container. They take the place of every external file.
  flatbuffers::Verifier verifier_;
  Allowance allowance_;
  std::vector<FileRange> weightRanges_;
  std::vector<FileRange> programRanges_;
  std::map<std::uint32_t, const ExternalBuffer*> externalBuffers_;
  std::map<std::filesystem::path, Bytes> externalFiles_;
  std::map<std::pair<const std::byte*, std::size_t>, Bytes> realigned_;
};

}  // namespace passlens::wire
