#pragma once

#include "core/ir/Diagnostic.h"
#include "core/ir/Module.h"

namespace passlens {

enum class FileFormat : std::uint8_t { Tflite, Circle, Coco };
std::string_view nameOf(FileFormat format);

/// A named entry point. Its order need not be that of the module's lists.
struct Signature {
  template <class Claim>
  struct Entry {
    std::string name;
    Id<Claim> arg;
  };

  std::string key;
  ModuleId module;
  std::vector<Entry<Input>> inputs;
  std::vector<Entry<Output>> outputs;
};

struct Metadata {
  std::string name;  ///< Empty for the oldest form, which has none.
  Bytes data;
};

struct ModelExtras;  // Defined in FileExtras.h.

/// What a model has beside its modules. Of this, a pass can change only the signatures and the metadata.
struct ModelInfo {
  FileFormat format = FileFormat::Coco;
  std::uint64_t fileBytes = 0;
  std::string description;
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;
  Bytes archive;                       ///< The zip appended to the file, with labels and the like.
  std::vector<Diagnostic> readFaults;  ///< Faults of the file that the IR cannot show. verify() reports them too.
  std::shared_ptr<const ModelExtras> extras;  ///< May be null.
};

/// One stage of a model: an immutable snapshot that is cheap to copy and shares structure with its neighbours.
class Model {
public:
  const ModelInfo& info() const { return *info_; }
  std::span<const Module> modules() const { return modules_; }
  const Module& operator[](ModuleId id) const { return modules_.at(id.value); }
  bool contains(const Location& where) const;

  /// Whether both are the very same stage, as opposed to two that look alike. It takes no time.
  bool isCopyOf(const Model& other) const;
  /// Whether passes made one from the other, or both from a third.
  bool sharesOriginWith(const Model& other) const { return firstInfo_ == other.firstInfo_; }

private:
  friend class Change;
  friend class ModelBuilder;
  friend class Rewrite;
  friend class Rewriter;

  std::shared_ptr<const ModelInfo> info_ = std::make_shared<ModelInfo>();
  std::shared_ptr<const ModelInfo> firstInfo_ = info_;  ///< As the model was opened.
  std::vector<Module> modules_;
};

}  // namespace passlens
