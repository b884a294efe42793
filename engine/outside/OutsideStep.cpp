#include "engine/outside/OutsideStep.h"

#include <algorithm>
#include <list>
#include <mutex>

#include <unistd.h>

#include "core/diff/Alignment.h"
#include "core/diff/ModelDiff.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/support/Error.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "engine/outside/Process.h"
#include "passes/WholeModels.h"
#include "passes/pipelines/AddedPasses.h"
#include "passes/saving/SaveStage.h"

namespace passlens::engine {
namespace {

namespace fs = std::filesystem;

/// The empty one is the model's own.
constexpr std::array<std::string_view, 4> kExtensions{"", ".tflite", ".circle", ".coco"};

struct StepSource {
  fs::path file;
  std::string member;
  std::vector<std::string> command;

  bool operator==(const StepSource&) const = default;
};

std::string placeholder(std::string_view name, std::string_view extension) {
  return fmt::format("{{{}{}}}", name, extension);
}

std::string_view extensionOf(std::span<const std::string> command, std::string_view name) {
  const auto isUsed = [&](std::string_view extension) { return mentions(command, placeholder(name, extension)); };
  if (std::ranges::count_if(kExtensions, isUsed) != 1) {
    invalid("the step {} needs {{{}}}, or else one of {{{}.tflite}}, {{{}.circle}} and {{{}.coco}}",
            quote(commandText(command)), name, name, name, name);
  }
  return *std::ranges::find_if(kExtensions, isUsed);
}

/// Nothing if the command gave back what it was given.
std::optional<Model> runCommand(std::span<const std::string> command, const Model& model, const std::stop_token& stop) {
  const ScratchFolder folder;
  std::array<std::string, 2> names{"in", "out"};
  std::vector<Placeholder> files;
  for (std::string& name : names) {
    const std::string_view stated = extensionOf(command, name);
    const std::string_view own = model.info().format == FileFormat::Circle ? ".circle" : ".tflite";
    const fs::path file = folder.path() / (name + std::string(stated.empty() ? own : stated));
    name = placeholder(name, stated);
    files.push_back({name, file});
  }
  passes::saveStage(model, files[0].value, stop);
  const std::uint64_t given = readFile(files[0].value).hash();
  const ProcessResult result = runProcess(filledIn(command, files), 0, stop);
  if (!result.succeeded()) invalid("{} {}", quote(command[0]), result.failureText());
  if (!fs::exists(files[1].value))
    invalid("{} wrote nothing to {}; it {}", quote(command[0]), names[1], result.failureText());
  if (readFile(files[1].value).hash() == given) return std::nullopt;
  try {
    return loadModel(files[1].value);
  } catch (const Error&) {
    rethrowWithContext("what the command wrote");
  }
}

/// Before the base class that points into them.
struct StepTexts {
  std::string name;
  std::string summary;
};

class OutsideStep final : private StepTexts, public passes::Pass {
public:
  OutsideStep(std::string id, StepSource source)
      : StepTexts{std::move(id), source.command.empty() ? "The file " + printable(source.file.string())
                                                        : "Runs " + printable(commandText(source.command))},
        passes::Pass({name, summary, passes::Exactness::Lossy}),
        source_(std::move(source)) {}

  const StepSource& source() const { return source_; }

  /// The file's own lowering, if it has any, is all that there is.
  bool keepsPlan() const override { return true; }

  void run(passes::PassContext& context) const override {
    const Model before = context.model();
    const std::optional<Model> made = source_.command.empty() ? loadModel(source_.file, source_.member)
                                                              : runCommand(source_.command, before, context.stop);
    if (!made) return;
    const std::uint32_t entry = context.options.entry.value;
    require(entry < std::min(before.modules().size(), made->modules().size()), "one of the models has no subgraph {}",
            entry);
    const Model after = alignedWith(before, *made);
    const ModelDiff diff = diffAlignedModels(before, after, context.stop);
    passes::replaceModel(context.rewriter, after, context.options.entry,
                         diff.summary() + (diff.interface.empty() ? "" : "; the interface changed"));
  }

private:
  StepSource source_;
};

const OutsideStep* stepNamed(std::string_view id) {
  for (const passes::Pass* pass : passes::pluginPasses()) {
    if (pass->id() == id) return dynamic_cast<const OutsideStep*>(pass);
  }
  return nullptr;
}

/// So that a slip of the keyboard is an error at once, and is not blamed on the model.
bool isProgram(const std::string& name) {
  const auto canRun = [](const fs::path& file) { return access(file.c_str(), X_OK) == 0 && !is_directory(file); };
  if (name.find('/') != std::string::npos) return canRun(name);
  const char* folders = std::getenv("PATH");
  return std::ranges::any_of(split(folders ? folders : "/bin:/usr/bin", ":"),
                             [&](std::string_view folder) { return canRun(fs::path(folder) / name); });
}

/// Without what separates the parts of a pipeline or of PASS:2@3.
std::string idFrom(const fs::path& file) {
  std::string id = printable(file.filename().string());
  std::ranges::replace_if(
      id, [](char letter) { return std::string_view(", :@").find(letter) != std::string::npos; }, '_');
  return id.empty() ? "step" : id;
}

/// A name that the user did not choose gets a number if it is taken.
std::string addStep(const std::string& wanted, bool isChosen, StepSource source) {
  static std::mutex mutex;
  static auto& steps = *new std::list<OutsideStep>;  // A job may still run one while the program exits.
  const std::lock_guard lock(mutex);
  std::string id = wanted;
  for (int number = 2; passes::isTaken(id); id = fmt::format("{}-{}", wanted, number++)) {
    if (const OutsideStep* known = stepNamed(id); known && known->source() == source) return id;
    require(!isChosen, "a step cannot be called {}: the name is taken", quote(id));
  }
  passes::addPass(steps.emplace_back(id, std::move(source)));
  return id;
}

/// The names in a pipeline, each with its arguments, which may hold commas and spaces of their own.
std::vector<std::string_view> wordsOfPipeline(std::string_view pipeline) {
  std::vector<std::string_view> words;
  bool isBracketed = false;
  bool isQuoted = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at < pipeline.size(); ++at) {
    const char letter = pipeline[at];
    if (isQuoted) {
      isQuoted = letter != '"';
      if (letter == '\\') ++at;
    } else if (isBracketed) {
      isBracketed = letter != ')';
      isQuoted = letter == '"';
    } else if (letter == ',' || letter == ' ') {
      if (at > start) words.push_back(pipeline.substr(start, at - start));
      start = at + 1;
    } else if (letter == '(') {
      // The name of a file may have a bracket too.
      isBracketed = !isOutsideStep(pipeline.substr(start, pipeline.find_first_of(", ", start) - start));
    }
  }
  if (start < pipeline.size()) words.push_back(pipeline.substr(start));
  return words;
}

}  // namespace

std::string addFileStep(const fs::path& file, const std::string& member) {
  require(fs::is_regular_file(file), "there is no file {}", printable(file.string()));
  return addStep(idFrom(file), false, {absolute(file), member});
}

std::string addCommandStep(std::string_view definition) {
  const std::size_t nameEnd = definition.find_first_not_of(passes::kPassIdLetters);
  const bool isNamed = nameEnd != 0 && nameEnd != std::string_view::npos && definition[nameEnd] == '=';
  const std::vector<std::string> command = splitCommand(definition.substr(isNamed ? nameEnd + 1 : 0));
  for (const char* name : {"in", "out"}) extensionOf(command, name);
  require(isProgram(command[0]), "there is no program {} that can be run", quote(command[0]));
  return addStep(isNamed ? std::string(definition.substr(0, nameEnd)) : idFrom(command[0]), isNamed,
                 {.command = command});
}

bool isOutsideStep(std::string_view id) { return stepNamed(id) != nullptr; }

std::vector<fs::path> filesOfSteps(std::string_view pipeline) {
  std::vector<fs::path> files;
  for (const std::string_view name : wordsOfPipeline(pipeline)) {
    if (const OutsideStep* step = stepNamed(name); step && step->source().command.empty())
      files.push_back(step->source().file);
  }
  return files;
}

std::string withSteps(std::string_view pipeline, const std::vector<std::string>& steps) {
  const std::vector<std::string_view> named = wordsOfPipeline(pipeline);
  std::vector<std::string> names(named.begin(), named.end());
  std::ranges::copy_if(steps, std::back_inserter(names),
                       [&](const std::string& step) { return std::ranges::count(named, step) == 0; });
  return join(names, ",");
}

std::string withoutOutsideSteps(std::string_view pipeline) {
  std::vector<std::string_view> names = wordsOfPipeline(pipeline);
  std::erase_if(names, isOutsideStep);
  return join(names, ",", std::identity());
}

}  // namespace passlens::engine
