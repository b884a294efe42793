// The text form, both model formats, containers and .npy.
#include <QtTest>
#include <csignal>
#include <random>

#include <litertlm_generated.h>
#include <model_generated.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/formats/Archive.h"
#include "core/formats/Exporter.h"
#include "core/formats/FileMapping.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/ModelNotes.h"
#include "core/formats/Npy.h"
#include "core/ir/Data.h"
#include "core/ir/Operation.h"
#include "core/ir/Verifier.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Parser.h"
#include "core/text/Printer.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/Zip.h"

using namespace passlens;
using passlens::test::writeZip;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

Model variedModel() { return loadModel(test::sourcePath("tests/core/varied.coco")); }

Bytes fileOf(const ExportedFile& exported) {
  std::string file;
  for (const Bytes& part : exported.parts) file += part.text();
  return Bytes::copyOf(file);
}

/// The text without what an import adds or a format changes.
QString essenceOf(const Model& model) {
  return QString::fromStdString(printModel(model))
      .remove(QRegularExpression(" from\\(\\d+\\)| stand_in\\[[\\d,]*\\]| version\\(\\d+\\)|(metadata "
                                 "\"buffer_location\"|weight_alignment).*\\n"));
}

/// A file that the exporter would never write: %1 = Op(%0), with the given fields.
struct RawModel {
  const char* identifier = "TFL3";
  std::int8_t narrowCode = 0;
  std::int32_t wideCode = 0;
  std::uint32_t opcodeIndex = 0;
  std::int32_t input = 0;
  std::uint32_t buffer = 0;
  std::uint64_t offset = 0;
  const char* externalFile = nullptr;

  Bytes build() const {
    flatbuffers::FlatBufferBuilder b;
    const auto shape = b.CreateVector<std::int32_t>({1});
    wire::TensorBuilder first(b);
    first.add_shape(shape);
    first.add_buffer(buffer);
    b.AddElement<std::uint32_t>(24, externalFile ? 7 : 0, 0);
    const auto source = first.Finish();
    const std::vector tensors{source, wire::CreateTensor(b, shape)};
    const std::vector inputs{input};
    const std::vector outputs{1};
    const std::vector operators{wire::CreateOperatorDirect(b, opcodeIndex, &inputs, &outputs)};
    const std::vector graphs{wire::CreateSubGraphDirect(b, &tensors, nullptr, &outputs, &operators)};
    const std::vector codes{wire::CreateOperatorCode(b, narrowCode, 0, 1, wideCode)};
    const std::vector buffers{wire::CreateBuffer(b), wire::CreateBuffer(b, 0, offset, 4)};
    const std::vector files{wire::CreateExternalFileDirect(b, externalFile)};
    const std::vector externals{wire::CreateExternalBuffer(b, 7, 0, 1, 4)};
    b.Finish(wire::CreateModelDirect(b, 3, &codes, &graphs, nullptr, &buffers, nullptr, nullptr, nullptr, &files,
                                     &externals),
             identifier);
    return Bytes::copyOf(std::span(b.GetBufferPointer(), b.GetSize()));
  }
};

Bytes npyFile(std::string_view header, std::string_view data) {
  return Bytes::copyOf(("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0').append(header).append(data));
}

}  // namespace

class FormatsTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;
  fs::path scratch(const char* name) const { return fs::path(scratch_.path().toStdString()) / name; }

private slots:
  void theTextFormRoundTripsHoweverItIsSaved() {
    const std::string text = printModel(variedModel());
    QCOMPARE(printModel(parseModel(text)), text);
    const std::string windows = "\xef\xbb\xbf" + QString::fromStdString(text).replace("\n", " \r\n").toStdString();
    QCOMPARE(printModel(readModel(Bytes::copyOf(windows))), text);
  }

  void textErrorsGiveTheLine() {
    const auto errorIn = [](std::string_view text) { return test::errorOf([&] { test::parse(text); }); };
    VERIFY_CONTAINS(errorIn("input %x: f32[1]\n%y: f32[1] = Abs(%z)"), "line 2: %z is not declared");
    VERIFY_CONTAINS(errorIn("\n\ninput %x: f33[1]"), "line 3: expected a type");
    VERIFY_CONTAINS(errorIn("object %c: i8[1] = [128]"), "128 is no i8");
    VERIFY_CONTAINS(errorIn("object %c: f32[3] = [1, 2]"), "2 values for 3 elements");
    VERIFY_CONTAINS(errorIn("object %c: f32[99] = #00ff"), "no data line");
    VERIFY_CONTAINS(errorIn("input %x: f32[1] %y: f32[1] = Softmax{beta=SAME}(%x)"), "beta of Softmax takes");
    VERIFY_CONTAINS(errorIn("coco 2 module {}"), "version 2");
  }

  void savingAndOpeningKeepsEverything() {
    const Model model = variedModel();
    for (const FileFormat format : {FileFormat::Tflite, FileFormat::Circle}) {
      for (const std::uint64_t mostInline : {kMostInlineWeights, std::uint64_t{0}}) {
        const Model opened = readModel(fileOf(exportModel(model, format, mostInline)));
        QCOMPARE(opened.info().format, format);
        VERIFY_EMPTY(test::faultsOf(opened));
        QCOMPARE(essenceOf(opened), essenceOf(model));
        QCOMPARE(opened[{0}][InputId{0}].nominalShape(), (Shape{2, 4}));
      }
    }
  }

  void largeWeightsAreSavedWithoutACopy() {
    const Model model = test::parseSound(R"(
      input %x: i8[70001]
      object %a: i8[70001] = [1, 2, 3, ...]
      object %b: i8[1] = [7]
      object %c: i8[70001] = [-4, 5, ...]
      %p: i8[70001] = Add(%x, %a)
      %q: i8[70001] = Add(%p, %b)
      %y: i8[70001] = Add(%q, %c)
      output %y)");
    const ExportedFile exported = exportModel(model, FileFormat::Tflite);
    const Model opened = readModel(fileOf(exported));
    const Module& module = model[{0}];
    for (const BagId bag : module.all<Bag>()) {
      const Bytes& data = module[bag].data;
      QVERIFY(opened[{0}][bag].data == data);
      QCOMPARE(std::ranges::count(exported.parts, data.data(), &Bytes::data) > 0 && !data.empty(), data.size() > 1);
    }
  }

  void savingNamesTheObstacle() {
    const auto errorIn = [](std::string_view text) {
      return test::errorOf([&] { exportModel(test::parseSound(text), FileFormat::Tflite); });
    };
    VERIFY_CONTAINS(errorIn("input %x: f32[2] %y: f32[2] <- %x"), "(Copy): it is not one operator");
    VERIFY_CONTAINS(errorIn("input %x: f32[2] object %v: f32[1] on %x"), "partial, strided or reshaped view");
    VERIFY_CONTAINS(
        errorIn("input %x: f32[2] object %v: f32[2] variable object %w: f32[2] on %v %v = Abs(%x) %w = Neg(%x)"),
        "it is the result of several operators");
    VERIFY_CONTAINS(errorIn("= Unknown{builtin_code=300, unknown_options_tag=99}()"), "number 99, is unknown");
    VERIFY_CONTAINS(errorIn("= Unknown{builtin_code=0}()"), "its code 0 is that of Add");
  }

  void eachFormatHasItsOwnRuleForOperatorCodes() {
    const auto kindOf = [](const RawModel& raw) { return matchOperation(readModel(raw.build())[{0}], {0})->kind; };
    QCOMPARE(kindOf({.narrowCode = 41}), OpKind::Sub);
    QCOMPARE(kindOf({.wideCode = 41}), OpKind::Sub);
    QCOMPARE(kindOf({.narrowCode = 127, .wideCode = 150}), OpKind::GELU);
    QCOMPARE(kindOf({.narrowCode = 127, .wideCode = 900}), OpKind::Unknown);
    QCOMPARE(kindOf({.identifier = "CIR0", .narrowCode = -2}), OpKind::InstanceNorm);
  }

  void aMalformedFileStillOpensAndNamesItsFault() {
    const auto faultsOf = [](const RawModel& raw) { return test::faultsOf(readModel(raw.build())); };
    VERIFY_CONTAINS(faultsOf({.opcodeIndex = 7}), "operator 0 (Unknown): names operator code 7, but there are 1");
    VERIFY_CONTAINS(faultsOf({.input = 9}), "operator 0 (Add): its input 0 is tensor 9, but there are 2 tensors");
    VERIFY_CONTAINS(faultsOf({.buffer = 40}), "tensor 0: names buffer 40, but there are 2");
    VERIFY_CONTAINS(faultsOf({.buffer = 1, .offset = UINT64_MAX - 1}), "beyond the end of the file");
  }

  void whatAFileLeavesOutHasItsUsualMeaning() {
    flatbuffers::FlatBufferBuilder b;
    const std::vector<std::uint8_t> nineNibbles{0x0f, 0x11, 0x32, 0xef, 0x0d};
    const std::vector<std::uint8_t> one{0, 0, 0x80, 0x3f};
    const std::vector buffers{wire::CreateBuffer(b), wire::CreateBufferDirect(b, &one),
                              wire::CreateBufferDirect(b, &nineNibbles)};
    const std::vector tensors{wire::CreateTensor(b, 0, wire::TensorType::FLOAT32, 1),
                              wire::CreateTensor(b, b.CreateVector<std::int32_t>({1, 1}), wire::TensorType::FLOAT32, 1),
                              wire::CreateTensor(b, b.CreateVector<std::int32_t>({3, 3}), wire::TensorType::INT4, 2)};
    const std::vector graphs{wire::CreateSubGraphDirect(b, &tensors)};
    b.Finish(wire::CreateModelDirect(b, 3, nullptr, &graphs, nullptr, &buffers), "TFL3");

    const Model model = readModel(Bytes::copyOf(std::span(b.GetBufferPointer(), b.GetSize())));
    const Module& module = model[{0}];
    VERIFY_EMPTY(test::faultsOf(model));
    QCOMPARE(specText(module[ObjectId{0}]), "f32[]");
    QCOMPARE(previewText(*constantValue(module, module[ObjectId{2}]), 9), "[-1, 0, 1, 1, 2, 3, -1, -2, -3]");
    QCOMPARE(weightBytes(model), 4 + 5);
    const Model saved = readModel(fileOf(exportModel(model, FileFormat::Tflite)));
    QCOMPARE(printModel(saved), printModel(model));
    QCOMPARE(weightBytes(saved), 4 + 5);
  }

  void aLitertlmFileOffersItsModelSections() {
    const Bytes model = readFile(test::sourcePath("resources/samples/shapes_int8.tflite"));
    constexpr std::uint64_t kStart = 16384;
    flatbuffers::FlatBufferBuilder b;
    const std::vector sections{wire::litertlm::CreateSection(b, 0, 0, 0, 4),
                               wire::litertlm::CreateSection(b, 0, kStart, kStart + model.size(), 3)};
    b.Finish(wire::litertlm::CreateHeader(b, wire::litertlm::CreateSectionListDirect(b, &sections)));
    std::string file = "LITERTLM";
    file += Bytes::copyOf(std::array<std::uint64_t, 3>{1, 0, 32 + b.GetSize()}).text();
    file.append(reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()).resize(kStart);
    writeFile(scratch("cut.litertlm"), file);
    VERIFY_CONTAINS(test::errorOf([&] { loadModel(scratch("cut.litertlm")); }), "section 1 lies beyond the end");
    writeFile(scratch("whole.litertlm"), file.append(model.text()));
    QCOMPARE(loadFile(scratch("whole.litertlm")).members, std::vector<std::string>{"section1"});
    QCOMPARE(printModel(loadModel(scratch("whole.litertlm"))), printModel(readModel(model)));
  }

  void litertlmMembersHaveTheirTypesAsNamesAndTheirOwnWeights() {
    const Bytes model = RawModel{.narrowCode = 101, .externalFile = "tflite_weights"}.build();
    const std::vector<std::tuple<const char*, int, std::string>> parts{
        {"tf_lite_embedder", 3, std::string(model.text())},
        {"tf_lite_decode", 7, "?\0\0\0\x40"s},
        {"tf_lite_decode", 3, std::string(model.text())},
        {"tf_lite_embedder", 7, "?\0\0\x80\x3f"s},
        {"tf_lite_decode", 3, std::string(model.text())}};
    constexpr std::uint64_t kStride = 4096;
    namespace lm = wire::litertlm;
    flatbuffers::FlatBufferBuilder b;
    std::vector<flatbuffers::Offset<lm::Section>> sections;
    for (const auto& [type, kind, bytes] : parts) {
      const std::vector items{
          lm::CreateItemDirect(b, "model_type", lm::Value::Text, lm::CreateTextDirect(b, type).Union())};
      const std::uint64_t start = (sections.size() + 1) * kStride;
      sections.push_back(lm::CreateSectionDirect(b, &items, start, start + bytes.size(), kind));
    }
    b.Finish(lm::CreateHeader(b, lm::CreateSectionListDirect(b, &sections)));
    std::string file = "LITERTLM";
    file += Bytes::copyOf(std::array<std::uint64_t, 3>{1, 0, 32 + b.GetSize()}).text();
    file.append(reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize());
    for (const auto& [type, kind, bytes] : parts) {
      file.resize(alignUp(file.size(), kStride));
      file += bytes;
    }
    writeFile(scratch("typed.litertlm"), file);
    QCOMPARE(loadFile(scratch("typed.litertlm")).members,
             (std::vector<std::string>{"tf_lite_embedder", "tf_lite_decode", "section4"}));
    for (const auto& [member, weight] : {std::pair("", 1.F), {"tf_lite_decode", 2.F}, {"section2", 2.F}}) {
      const Model opened = loadModel(scratch("typed.litertlm"), member);
      QCOMPARE(PlainWeightContext(opened[{0}]).weight({0})[0], weight);
    }
  }

  void aModelInACArrayOpens() {
    const Bytes model = readFile(test::sourcePath("resources/samples/shapes_int8.tflite"));
    const auto listed = [&](auto spell) { return join(model.as<std::uint8_t>(), ", ", spell); };
    const std::string inHex = listed([](int byte) { return fmt::format("{:#04x}", byte); });
    const std::string withSigns =
        listed([](int byte) { return fmt::format("{} /* }} */", static_cast<std::int8_t>(byte)); });
    writeFile(scratch("model.cc"),
              "// A licence {1}.\n#include <x.h>\nconst int sizes[] = {1, 2};\nalignas(16) const unsigned "
              "char g_model[] ATTRIBUTE = {\r\n" +
                  inHex + ",\n};\nsigned char second[99] = {" + withSigns + "};");
    QCOMPARE(loadFile(scratch("model.cc")).members, (std::vector<std::string>{"g_model", "second"}));
    for (const char* member : {"", "second"})
      QCOMPARE(printModel(loadModel(scratch("model.cc"), member)), printModel(readModel(model)));

    writeFile(scratch("old_mac.cc"), "// A comment.\rconst char model[] = {" + inHex + "};\r");
    QCOMPARE(printModel(loadModel(scratch("old_mac.cc"))), printModel(readModel(model)));

    for (const auto& [ending, error] : {std::pair("", "is cut short"), {", 0x100};", "has \"0x100\" after"}}) {
      writeFile(scratch("bad.h"), "char model[] = {" + inHex + ending);
      VERIFY_CONTAINS(test::errorOf([&] { loadModel(scratch("bad.h")); }), error);
    }
  }

  void whatIsNoModelIsExplained() {
    const auto errorIn = [](std::string_view content) {
      return test::errorOf([&] { readModel(Bytes::copyOf(content)); });
    };
    VERIFY_CONTAINS(errorIn(""), "empty");
    VERIFY_CONTAINS(errorIn("version https://git-lfs.github.com/spec/v1"), "LFS pointer");
    VERIFY_CONTAINS(errorIn("// A licence.\n#include <x.h>\nextern const char g_model[];"), "it is C source");
    VERIFY_CONTAINS(errorIn(RawModel().build().text().substr(0, 100)), "cut short or corrupt");
  }

  void damagedFilesGiveErrorsAndNeverCrash() {
    const Model model = variedModel();
    std::mt19937_64 engine(3);
    int opened = 0;
    for (const std::string& sound :
         {std::string(fileOf(exportModel(model, FileFormat::Circle)).text()), printModel(model)}) {
      for (int round = 0; round < 3000; ++round) {
        std::string damaged = sound;
        for (int i = 0; i <= round % 3; ++i)
          damaged[engine() % damaged.size()] = round % 2 ? static_cast<char>(engine()) : sound[engine() % sound.size()];
        try {
          const Model result = readModel(Bytes::copyOf(damaged));
          verify(result);
          opened += !printModel(result).empty();
        } catch (const Error& error) {
          QVERIFY(*error.what());
        }
      }
    }
    QVERIFY(opened > 500);
  }

  void externalWeightsComeOnlyFromBesideTheModel() {
    fs::create_directories(scratch("model"));
    writeFile(scratch("model/weights.bin"), "?\0\0\x80\x3f"s);
    writeFile(scratch("secret.bin"), "12345");
    fs::create_symlink(scratch("secret.bin"), scratch("model/link.bin"));
    const auto open = [&](const char* name) {
      return readModel(RawModel{.narrowCode = 101, .externalFile = name}.build(), scratch("model"));
    };
    const Model model = open("weights.bin");
    QCOMPARE(PlainWeightContext(model[{0}]).weight({0})[0], 1.F);
    for (const std::string& name : {"../secret.bin"s, scratch("secret.bin").string(), "link.bin"s}) {
      VERIFY_CONTAINS(test::faultsOf(open(name.c_str())), "not inside the model's folder");
    }
  }

  void containersOfferTheirModels() {
    const Bytes tflite = readFile(test::sourcePath("resources/samples/shapes_int8.tflite"));
    const Bytes circle = readFile(test::sourcePath("resources/samples/shapes_int8.circle"));
    constexpr std::string_view kManifest = "\xef\xbb\xbf{\"models\":\r\n[\"z.circle\", \"a.tflite\"]}\r\n";
    writeZip(scratch("package.zip"),
             {{"net/a.tflite", tflite.text()}, {"net/z.circle", circle.text()}, {"net/metadata/MANIFEST", kManifest}});
    QCOMPARE(loadModel(scratch("package.zip")).info().format, FileFormat::Circle);
    QCOMPARE(loadModel(scratch("package.zip"), "a.tflite").info().format, FileFormat::Tflite);
    VERIFY_CONTAINS(test::errorOf([&] { loadModel(scratch("package.zip"), "b"); }), "only \"z.circle\", \"a.tflite\"");

    fs::create_directories(scratch("package/metadata"));
    writeFile(scratch("package/metadata/MANIFEST"), kManifest);
    writeFile(scratch("package/z.circle"), circle.text());
    QCOMPARE(loadModel(scratch("package")).info().format, FileFormat::Circle);

    writeZip(scratch("inner.task"), {{"b.tflite", tflite.text()}});
    const Bytes inner = readFile(scratch("inner.task"));
    writeZip(scratch("outer.task"), {{"a.tflite", tflite.text()}, {"inner.task", inner.text()}});
    writeFile(scratch("outer.task"), "\0\0"s.append(readFile(scratch("outer.task")).text()));
    QCOMPARE(loadFile(scratch("outer.task")).members, (std::vector<std::string>{"a.tflite", "inner.task/b.tflite"}));
  }

  void labelsInAnAppendedZipSurviveSaving() {
    writeZip(scratch("labels.zip"), {{"labels.txt",
                                      "\xef\xbb\xbf"
                                      "cat \r\ndog\r\n\r\n"}});
    writeFile(scratch("labelled.tflite"),
              std::string(readFile(test::sourcePath("resources/samples/shapes_int8.tflite")).text())
                  .append(readFile(scratch("labels.zip")).text()));
    saveModel(loadModel(scratch("labelled.tflite")), scratch("labelled.tflite"));
    QCOMPARE(embeddedLabels(loadModel(scratch("labelled.tflite")), 0), (std::vector<std::string>{"cat", "dog"}));
  }

  void aSaveThatFailsOrIsCancelledOrKilledLeavesTheOldFile() {
    const fs::path path = scratch("saves") / "model.tflite";
    fs::create_directories(path.parent_path());
    writeFile(path, "old");
    const Model model = variedModel();
    // Past this size a write fails as on a full disk, and raises a signal that kills unless it is ignored.
    const auto saveInChild = [&](sighandler_t onSignal) {
      if (fork() == 0) {
        const rlimit hundredBytes{100, 100};
        setrlimit(RLIMIT_CORE, &hundredBytes);
        setrlimit(RLIMIT_FSIZE, &hundredBytes);
        std::signal(SIGXFSZ, onSignal);
        _exit(test::errorOf([&] { saveModel(model, path); }).starts_with("cannot write") ? 0 : 1);
      }
      int status = -1;
      wait(&status);
      return status;
    };
    QCOMPARE(saveInChild(SIG_IGN), 0);
    std::stop_source cancel;
    cancel.request_stop();
    const std::array parts{std::string_view("new")};
    QCOMPARE(test::errorOf([&] { writeFile(path, parts, cancel.get_token()); }), "cancelled");
    QCOMPARE(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);
    QCOMPARE(WTERMSIG(saveInChild(SIG_DFL)), SIGXFSZ);
    QCOMPARE(readFile(path).text(), "old");
  }

  void anyNameSurvivesEachFormat() {
    for (int byte = 0; byte < 256; ++byte) {
      const std::string name = "=\"<b>\\\xed\xa0\x80\xed\x95\x9c"s + static_cast<char>(byte) + "41";
      const Model model = test::parse("input %0 " + quote(name) + ": f32[1] output %0");
      const std::string text = printModel(readModel(fileOf(exportModel(model, FileFormat::Tflite))));
      QCOMPARE(QString::fromStdString(text).toStdString(), text);  // So it is valid UTF-8.
      QCOMPARE(parseModel(text)[{0}][InputId{0}].name, name);
    }
  }

  void mappedBytesHaveSlackAndOutlastTheReleaseOfTheirPages() {
    const QTemporaryDir folder;
    const std::filesystem::path path = folder.filePath("large").toStdString();
    QFile file(path);
    QVERIFY(file.open(QIODevice::WriteOnly) && file.write("weights") == 7 && file.resize(256 << 20));
    const Bytes mapped = readFile(path);
    const Bytes copy = Bytes::copyOf(mapped.text().substr(0, 7));
    QVERIFY(isMapped(mapped.as<std::byte>()) && !isMapped(copy.as<std::byte>()));
    for (const Bytes& bytes : {mapped, copy}) {
      releaseMappedPages(bytes.as<std::byte>().subspan(1));
      QVERIFY(bytes.text().starts_with("weights"));
    }
    QVERIFY(mapped.data()[mapped.size() + Buffer::kSlack - 1] == std::byte{0});
  }

  void aMappedFileThatIsCutShortReadsAsZerosAndIsNoticed() {
    writeFile(scratch("large"), "x");
    fs::resize_file(scratch("large"), 300 << 20);
    const Bytes mapped = readFile(scratch("large"));
    QVERIFY(!mappedFileChanged());
    fs::resize_file(scratch("large"), 0);
    QCOMPARE(mapped.text()[200 << 20], '\0');
    QVERIFY(mappedFileChanged());
  }

  void npyFilesReadInAnyOrder() {
    const Tensor fortran =
        readNpy(npyFile("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\4\0\2\0\5\0\3\1\0"s));
    QCOMPARE(previewText(fortran, 9), "[1, 2, 3, 4, 5, 256]");
    const Tensor words = readNpy(
        npyFile("{'descr': '<U2', 'fortran_order': False, 'shape': (2,), }", "a\0\0\0\0\0\0\0\x5c\xd5\0\0b\0\0\0"s));
    QCOMPARE(previewText(words, 9),
             "[\"a\", \"\xed\x95\x9c"
             "b\"]");
    for (const Tensor& tensor : {fortran, words, makeTensor<float>(ElementType::Float32, {}, {1.5})}) {
      const Tensor again = readNpy(Bytes::copyOf(writeNpy(tensor)));
      QVERIFY(sameSpec(again, tensor) && again.data == tensor.data);
    }
    VERIFY_CONTAINS(
        test::errorOf([] { readNpy(npyFile("{'descr': '<f4', 'fortran_order': False, 'shape': (9,), }", "abcd")); }),
        "cut short");
    VERIFY_CONTAINS(
        test::errorOf([] { readNpy(npyFile("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", "abcd")); }),
        "type \"|O\"");
  }
};

QTEST_APPLESS_MAIN(FormatsTest)
#include "FormatsTest.moc"
