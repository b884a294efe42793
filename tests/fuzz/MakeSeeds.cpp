// make-fuzz-seeds FOLDER writes each fuzzer's first inputs, made from the sweep, the pass examples and their cases.
#include <litertlm_generated.h>

#include "core/formats/Exporter.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/Npy.h"
#include "core/ir/Verifier.h"
#include "core/support/Parsing.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "tests/fuzz/Exercise.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/SweepCases.h"
#include "tests/support/Zip.h"

namespace {

using namespace passlens;
namespace fs = std::filesystem;

std::string fileOf(const Model& model, FileFormat format, std::uint64_t mostInlineWeights = kMostInlineWeights) {
  std::string file;
  for (const Bytes& part : exportModel(model, format, mostInlineWeights).parts) file += part.text();
  return file;
}

std::string litertlmOf(std::string_view model) {
  constexpr std::uint64_t kStart = 256;
  flatbuffers::FlatBufferBuilder builder;
  const std::vector sections{wire::litertlm::CreateSection(builder, 0, kStart, kStart + model.size(), 3)};
  builder.Finish(wire::litertlm::CreateHeader(builder, wire::litertlm::CreateSectionListDirect(builder, &sections)));
  std::string file = "LITERTLM";
  file += Bytes::copyOf(std::array<std::uint64_t, 3>{1, 0, 32 + builder.GetSize()}).text();
  file.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()).resize(kStart);
  return file.append(model);
}

/// Two arrays, in the ways that people and xxd write bytes.
std::string cSourceOf(const Model& model) {
  const std::string file = fileOf(model, FileFormat::Tflite);
  return fmt::format(
      "// A model.\nalignas(8) const unsigned char g_a[] = {{\n{}}};\n/* Again. */ char b[{}] = {{{},}};\n",
      join(file, ", ", [](std::uint8_t byte) { return fmt::format("{:#04x}", byte); }), file.size(),
      join(file, ",", [](std::int8_t byte) { return std::to_string(byte); }));
}

class Seeds {
public:
  explicit Seeds(fs::path folder) : folder_(std::move(folder)) {}

  void addSweep(const fs::path& archive) {
    for (const auto& [name, sweepCase] : test::readCases(archive)) {
      addModel(readModel(sweepCase.model));
      for (const Tensor& input : sweepCase.inputs) {
        if (input.count() <= 6) add("npy", writeNpy(input));
      }
    }
  }

  /// Lowered stages bring the statements for arenas, back ends, views and Shuffles.
  void addCases(const fs::path& file) {
    const std::string cases(readFile(file).text());
    for (std::size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
      end = cases.find("\n== ", begin);
      std::string text = cases.substr(begin, end - begin);
      const Model model = test::parse(text.starts_with("==") ? "//" + text : text);
      addModel(model);
      addPipeline(file.stem().string(), text, model);
      if (begin > 0) continue;
      for (const char* pipeline : {"default", "enco"})
        add("text", printModel(engine::runPipeline(model, pipeline).stages.back().model));
    }
  }

  void addContainers(const Model& model) {
    constexpr std::string_view kManifest = R"({"major-version": "1", "models": ["a.tflite", "../b.circle"]})";
    const std::string tflite = fileOf(model, FileFormat::Tflite);
    const std::string task = zipOf({{"a.tflite", tflite}, {"TF_LITE_B", "coco 1 module {}"}});
    for (const std::string& seed :
         {std::string(kManifest), task, "\n\n" + task, zipOf({{"inner.task", task}}), litertlmOf(tflite),
          zipOf({{"net/metadata/MANIFEST", kManifest}, {"net/a.tflite", tflite}}),
          tflite + zipOf({{"labels.txt", "cat\r\ndog\n"}}), cSourceOf(test::parse("input %x: f32[2] output %x"))}) {
      add("container", seed);
    }
    add("tflite", fileOf(model, FileFormat::Tflite, 0));
    add("circle", fileOf(model, FileFormat::Circle, 0));
  }

  void addSmallTexts() {
    using namespace std::string_literals;
    const std::string words = "\x93NUMPY\2\0\x38\0\0\0{'descr': '>U1', 'fortran_order': True, 'shape': (1, 2)}"s;
    add("npy", words + "\0\0\0a\0\0\xd5\x5c"s);
    add("npy", zipOf({{"arr_0.npy", writeNpy(makeTensor<float>(ElementType::Float32, {2}, {1, 2}))}}));
    add("part", "[partition]\nbackends=cpu,acl_cl\ndefault=cpu\ncomply=opcode\n\n[OPCODE]\n_=ruy\nCONV_2D=acl_cl\n");
    add("part",
        "\xef\xbb\xbf; by name\r\n[partition]\r\ndefault = cpu\r\ncomply=opname\r\n[OPNAME]\r\na=b=reference\r\n");
    add("part", "1:3-9=vulkan");
  }

  void addRecipes() {
    for (const char* precision : {"float16", "int8-weights", "int8-dynamic", "int4", "int16", "int8"})
      add("recipe", fmt::format(R"({{"version": 1, "rules": [{{"precision": "{}"}}]}})", precision));
    for (const char* target : {"litert", "litert-gpu", "micro", "ethos-u", "onert"}) {
      add("recipe", fmt::format(R"({{"version": 1, "target": "{}", "inputs": "uint8", "outputs": "int16", // Mixed.
          "passes": ["choose-ranges", "correct-biases"], "rules": [{{"precision": "int8"}},
          {{"precision": "int16", "operators": "0:1-2 4"}}, {{"precision": "float32", "operators": 3}},
          {{"precision": "int4", "kind": "FullyConnected", "name": "logits"}}]}})",
                                target));
    }
  }

  void addReplies() {
    add("reply", R"({"error": "no memory", "device": "board", "rejected": [{"kind": "NEG", "reason": "none"}]})");
    add("reply", R"({"accelerator": "GPU", "host": "CPU", "most_partitions": 1, "delegated": 2,
        "rejected": [{"operator": 1, "subgraph": 0, "reason": "rank"}, {"tensor": "y", "reason": "type"}]})");
    add("reply",
        R"({"partitions": [{"place": "DSP", "operators": [0, 2]}, {"place": "NPU", "subgraph": 1, "operators": [0]}],
        "figures": {"arena_bytes": 1024, "median_ms": 0.5}, "arena_parts": [{"name": "tensors", "bytes": 512}]})");
  }

private:
  /// The pipeline that a pass's case asks for.
  void addPipeline(std::string pass, std::string_view text, const Model& model) {
    constexpr std::string_view kBefore = "// before:";
    constexpr std::string_view kArguments = "// arguments:";
    std::string before;
    for (const std::string_view line : linesOf(text)) {
      if (line.starts_with(kBefore)) before += fmt::format("{},", line.substr(kBefore.size()));
      if (line.starts_with(kArguments)) pass += fmt::format("({})", line.substr(kArguments.size()));
    }
    add("arguments", fmt::format("{}{}\n{}", before, pass, printModel(model)));
  }

  void addModel(const Model& model) {
    add("text", printModel(model));
    if (hasErrors(verify(model))) return;
    fuzz::attempt([&] { add("tflite", fileOf(model, FileFormat::Tflite)); });
    fuzz::attempt([&] { add("circle", fileOf(model, FileFormat::Circle)); });
  }

  std::string zipOf(const std::map<std::string, std::string_view>& entries) const {
    test::writeZip(folder_ / "draft.zip", entries);
    return std::string(readFile(folder_ / "draft.zip").text());
  }

  void add(std::string_view fuzzer, std::string_view content) const {
    create_directories(folder_ / fuzzer);
    writeFile(folder_ / fuzzer / fmt::format("{:016x}", Bytes::copyOf(content).hash()), content);
  }

  fs::path folder_;
};

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 2, "usage: make-fuzz-seeds FOLDER");
  Seeds seeds(argv[1]);
  for (const fs::path& file : fs::directory_iterator(test::sourcePath("tests/data/sweep"))) seeds.addSweep(file);
  for (const char* folder : {"resources/examples", "tests/passes/cases"}) {
    for (const fs::path& file : fs::directory_iterator(test::sourcePath(folder))) seeds.addCases(file);
  }
  seeds.addCases(test::sourcePath("tests/core/varied.coco"));
  seeds.addContainers(loadModel(test::sourcePath("tests/core/varied.coco")));
  seeds.addSmallTexts();
  seeds.addRecipes();
  seeds.addReplies();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
