#include "core/ir/AuthorPaths.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/ir/Casting.h"
#include "core/ir/Operation.h"
#include "core/ir/Queries.h"
#include "core/ops/OperatorTable.h"
#include "core/support/LowerCase.h"

namespace passlens {
namespace {

// A name can be as long as its file.
constexpr std::size_t kMostNameBytes = 8192;
constexpr std::size_t kMostNameParts = 16;
constexpr std::size_t kMostPathSteps = 32;

bool isDecimalDigit(char c) { return c >= '0' && c <= '9'; }
bool isCapital(char c) { return c >= 'A' && c <= 'Z'; }
bool isSmallLetter(char c) { return c >= 'a' && c <= 'z'; }

/// Takes the text up to the next separator, and that too.
std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

struct TorchModule {
  std::string_view className;
  std::string_view attribute;
};

/// From `package.Class_attribute`. Both are empty for anything else.
TorchModule torchModuleIn(std::string_view segment) {
  const std::size_t dot = segment.rfind('.');
  if (dot == std::string_view::npos) return {};
  const std::string_view own = segment.substr(dot + 1);
  const std::size_t start = own.find_first_not_of('_');
  if (start == std::string_view::npos || isDecimalDigit(own[start])) return {};
  const std::size_t end = std::min(own.find('_', start), own.size());
  return {own.substr(start, end - start), own.substr(std::min(end + 1, own.size()))};
}

std::string_view lastSegment(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool looksLikeTorch(std::string_view part) {
  if (torchModuleIn(lastSegment(part)).className.empty()) return false;
  while (!part.empty()) {
    const std::string_view className = torchModuleIn(takeUntil(part, '/')).className;
    if (!className.empty() && isCapital(className[0])) return true;
  }
  return false;
}

/// The converter drops the name of a ModuleList, so the last word of its members' class stands in: `layer` for
/// BertLayer, `stage` for SwinStage. A layer or a block is one wherever that word stands.
std::string listNameFor(std::string_view className) {
  for (const std::string_view usual : {"Block", "Layer"}) {
    if (className.find(usual) != std::string_view::npos) return lowerCase(usual);
  }
  std::size_t start = 0;
  for (std::size_t at = 0; at + 1 < className.size(); ++at) {
    if (isCapital(className[at]) && isSmallLetter(className[at + 1])) start = at;
  }
  return lowerCase(className.substr(start));
}

AuthorPath torchPath(std::string_view part) {
  AuthorPath path;
  const auto addStep = [&](std::string_view name, std::string_view className) {
    path.text.append(path.text.empty() ? "" : ".").append(name);
    path.steps.push_back({path.text.size(), std::string(className)});
  };
  std::string_view outerClass;
  while (!part.empty() && path.steps.size() < kMostPathSteps) {
    const auto [className, attribute] = torchModuleIn(takeUntil(part, '/'));
    if (className.empty()) continue;
    const std::string_view owner = std::exchange(outerClass, className);
    // A wrapper that was written for the export holds the model, and `self` says nothing.
    const bool isWrapped = path.steps.empty() && attribute == "model";
    if (owner.empty() || attribute.empty() || isWrapped || attribute == "self") continue;
    if (std::ranges::all_of(attribute, isDecimalDigit) && (path.steps.empty() || !owner.ends_with("Sequential")))
      addStep(listNameFor(className), {});
    addStep(attribute, className);
  }
  return path;
}

/// Keras has no nested scopes within a model, so authors write `conv2_block1_out`. A step also ends after such a
/// number.
AuthorPath slashedPath(std::string_view scopes) {
  AuthorPath path{std::string(scopes)};
  for (std::size_t at = 1; at < scopes.size() && path.steps.size() < kMostPathSteps; ++at) {
    if (scopes[at] == '/' || (scopes[at] == '_' && isDecimalDigit(scopes[at - 1]))) path.steps.push_back({at});
  }
  if (!scopes.empty()) path.steps.push_back({scopes.size()});
  return path;
}

bool namesWeights(const NamePart& part) {
  const std::string_view className = part.className();
  return className.starts_with("Conv") || className.ends_with("Linear") || className.ends_with("Embedding");
}

std::vector<NamePart> partsOfResult(const Module& module, InstrId instr) {
  const std::vector<ObjectId> results = objectsWritten(module, instr);
  const Object* result = results.empty() ? nullptr : module.find(results[0]);
  return result ? partsOfName(result->name) : std::vector<NamePart>();
}

/// Of the projections that read one value, the first lends its name to the others, and has no other itself.
void dropNamesOfSiblings(const Module& module, InstrId instr, std::vector<NamePart>& parts) {
  constexpr std::size_t kMostSiblings = 16;
  const std::vector<ObjectId> read = objectsRead(module, instr);
  if (read.empty() || module.entity().edgesTo(read[0]).size() > kMostSiblings) return;
  for (const EntityRef reader : consumers(module, read[0])) {
    const InstrId sibling = parent(module, reader);
    if (sibling == instr || !module.find(sibling) || !weightsOf(module, sibling)) continue;
    std::vector<NamePart> its = partsOfResult(module, sibling);
    std::erase_if(its, std::not_fn(namesWeights));
    if (its.size() == 1 && std::ranges::count_if(parts, namesWeights) > 1)
      std::erase_if(parts, [&](const NamePart& part) { return part.text == its[0].text; });
  }
}

}  // namespace

std::string_view NamePart::scopes() const {
  const std::size_t slash = text.rfind('/');
  return isTorch ? text : text.substr(0, slash == std::string_view::npos ? 0 : slash);
}

AuthorPath NamePart::path() const { return isTorch ? torchPath(text) : slashedPath(scopes()); }

std::string_view NamePart::className() const {
  return isTorch ? torchModuleIn(lastSegment(text)).className : std::string_view();
}

std::vector<NamePart> partsOfName(std::string_view name) {
  std::vector<NamePart> parts;
  const std::string_view whole = name.substr(0, kMostNameBytes);
  for (name = whole; !name.empty() && parts.size() < kMostNameParts;) {
    const bool isLast = name.find(';') == std::string_view::npos;
    const std::string_view text = takeUntil(name, ';');
    if (text.empty() || std::ranges::find(parts, text, &NamePart::text) != parts.end()) continue;
    const bool isTorch = !isLast && looksLikeTorch(text);
    // What else stands beside a PyTorch path is a number that makes the name unique, or the converter's own.
    if (!parts.empty() && parts[0].isTorch && !isTorch) continue;
    if (!parts.empty() && !parts[0].isTorch && isTorch) parts.clear();
    parts.push_back({text, isTorch});
  }
  // A semicolon that no path follows may be the author's own.
  if (!parts.empty() && !parts[0].isTorch && whole.find('/', whole.find(';')) == std::string_view::npos)
    return {{whole}};
  return parts;
}

NamePart ownPart(std::span<const NamePart> parts, bool hasWeights) {
  if (parts.empty()) return {};
  const auto own = hasWeights ? std::ranges::find_if(parts, namesWeights) : parts.end();
  if (own == parts.end()) return parts[0];
  // A product between two Reshapes is named after the one that follows, the one before, and then itself.
  const bool followsOuter = own != parts.begin() && own->text.starts_with((own - 1)->text);
  return followsOuter && own + 1 != parts.end() && namesWeights(own[1]) ? own[1] : *own;
}

NamePart ownPart(const Module& module, InstrId instr) {
  std::vector<NamePart> parts = partsOfResult(module, instr);
  const bool namesScope = !parts.empty() && !parts[0].scopes().empty();
  if (namesScope && parts.size() == 1) return parts[0];
  const Object* weights = module.find(weightsOf(module, instr));
  // A result that is an output is named after the signature.
  if (weights && !namesScope) {
    const NamePart ofWeights = ownPart(partsOfName(weights->name), true);
    if (!ofWeights.scopes().empty()) return ofWeights;
  }
  if (weights && std::ranges::count_if(parts, namesWeights) > 1) dropNamesOfSiblings(module, instr, parts);
  return ownPart(parts, weights != nullptr);
}

ObjectId weightsOf(const Module& module, InstrId instr) {
  const Eval* eval = safe_cast<Eval>(&module[instr]);
  const Op* op = eval && module.find(eval->root) ? module.find(mainOp(module, *eval)) : nullptr;
  if (!op) return {};
  const std::optional<std::size_t> slot = op->kind == OpKind::EmbeddingLookup ? 1 : infoOf(op->kind).kernelSlot();
  if (!slot) return {};
  const std::vector<Operand> operands = readFusion(module, eval->root).operands;
  return *slot < operands.size() ? operands[*slot].use : ObjectId();
}

}  // namespace passlens
