// What a file says beyond its graph is kept, or the save is refused. Saved files are read here through the schema's own
// accessors, so that a fault in the importer cannot hide one in the exporter.
#include <QtTest>
#include <random>

#include <flatbuffers/flexbuffers.h>
#include <model_generated.h>

#include "core/diff/ModelDiff.h"
#include "core/formats/Archive.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/ir/Editor.h"
#include "core/ir/FileExtras.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/text/Printer.h"
#include "engine/timeline/Timeline.h"
#include "passes/saving/SaveStage.h"
#include "tests/support/Models.h"
#include "tests/support/Zip.h"

using namespace passlens;
using namespace std::string_literals;

namespace {

const wire::Model& tablesOf(const std::string& file) { return *wire::GetModel(file.data()); }
const wire::Tensor& tensorOf(const std::string& file, int index) {
  return *tablesOf(file).subgraphs()->Get(0)->tensors()->Get(index);
}
const wire::Operator& operatorOf(const std::string& file, int index) {
  return *tablesOf(file).subgraphs()->Get(0)->operators()->Get(index);
}

template <class T>
std::vector<int> listOf(const flatbuffers::Vector<T>* vector) {
  return vector ? std::vector<int>(vector->begin(), vector->end()) : std::vector<int>();
}

std::string bufferOf(const std::string& file, std::uint32_t index) {
  const auto* data = tablesOf(file).buffers()->Get(index)->data();
  return {data->begin(), data->end()};
}

std::string metadataOf(const std::string& file, std::string_view name) {
  for (const wire::Metadata* entry : *tablesOf(file).metadata()) {
    if (entry->name()->string_view() == name) return bufferOf(file, entry->buffer());
  }
  return "absent";
}

std::string wordsOf(const std::vector<std::int32_t>& words) { return std::string(Bytes::copyOf(words).text()); }

std::string metadataLine(std::string_view name, std::string_view data) {
  return fmt::format("metadata {} x\"{}\"\n", quote(name), hex(data));
}

Model opened(const std::string& file) { return readModel(Bytes::copyOf(file)); }
Model after(const Model& model, std::string_view pipeline) { return engine::runPipeline(model, pipeline).result(); }

std::vector<std::uint8_t> pointerOptions(const char* offsetKey, std::uint64_t offset, std::uint64_t size) {
  flexbuffers::Builder options;
  options.ForceMinimumBitWidth(flexbuffers::BIT_WIDTH_64);
  options.Map([&] {
    options.UInt(offsetKey, offset);
    options.UInt("bytecode_size", size);
  });
  options.Finish();
  return options.GetBuffer();
}

/// %2 = Op(%0, %1), where %1 is a constant, written without the exporter. The FlatBuffer is padded to 4096 bytes.
struct RawFile {
  const char* customCode = "Mine";
  std::vector<std::uint8_t> options;
  std::uint64_t largeOptionsOffset = 0;  ///< Of 5 bytes.
  std::uint64_t weightsOffset = 0;       ///< Of 4 bytes.
  std::string_view newFieldIn;           ///< The table that gets a field of a newer schema.
  std::string tail;

  std::string build() const {
    flatbuffers::FlatBufferBuilder b;
    const auto addNewField = [&](std::string_view table) { b.AddElement<std::int32_t>(50, table == newFieldIn, 0); };
    const auto shape = b.CreateVector<std::int32_t>({1});
    wire::TensorBuilder first(b);
    first.add_shape(shape);
    addNewField("Tensor");
    const auto input = first.Finish();
    const std::vector tensors{input, wire::CreateTensor(b, shape, {}, 1), wire::CreateTensor(b, shape)};
    wire::AddOptionsBuilder add(b);
    addNewField("AddOptions");
    const auto addOptions = add.Finish().Union();
    const std::vector operands{0, 1};
    const std::vector inputs{0};
    const std::vector outputs{2};
    const std::vector operators{wire::CreateOperatorDirect(b, 0, &operands, &outputs, wire::BuiltinOptions::AddOptions,
                                                           addOptions, &options, {}, nullptr, nullptr,
                                                           largeOptionsOffset, largeOptionsOffset ? 5 : 0)};
    const std::vector graphs{wire::CreateSubGraphDirect(b, &tensors, &inputs, &outputs, &operators)};
    const std::vector codes{wire::CreateOperatorCodeDirect(b, customCode ? 32 : 0, customCode)};
    const std::vector<std::uint8_t> one{0, 0, 0x80, 0x3f};
    const std::vector buffers{wire::CreateBuffer(b),
                              wire::CreateBufferDirect(b, weightsOffset ? nullptr : &one, weightsOffset, 4)};
    b.Finish(wire::CreateModelDirect(b, 3, &codes, &graphs, nullptr, &buffers), "TFL3");
    std::string file(reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize());
    if (!tail.empty()) file.resize(4096);
    return file + tail;
  }
};

template <class... Numbers>
std::string littleEndian(Numbers... numbers) {
  return (std::string(Bytes::copyOf(std::array{numbers}).text()) + ...);
}

/// A ZIP64 that holds an empty file "a", with offsets that count from `start`.
std::string zip64At(std::uint64_t start) {
  using U16 = std::uint16_t;
  using U64 = std::uint64_t;
  const std::string common = littleEndian(U16{45}, U16{0}, U16{0}, 0U, 0U, 0U, 0U, U16{1});
  const std::string file = "PK\3\4" + common + littleEndian(U16{0}) + "a";
  const std::string entry = "PK\1\2" + littleEndian(U16{45}) + common +
                            littleEndian(U16{12}, U16{0}, U16{0}, U16{0}, 0U, UINT32_MAX) + "a" +
                            littleEndian(U16{1}, U16{8}, start);
  return file + entry + "PK\6\6" +
         littleEndian(U64{44}, U16{45}, U16{45}, 0U, 0U, U64{1}, U64{1}, entry.size(), start + file.size()) + "PK\6\7" +
         littleEndian(0U, start + file.size() + entry.size(), 1U) + "PK\5\6" +
         littleEndian(0U, U16{1}, U16{1}, UINT32_MAX, UINT32_MAX, U16{0});
}

/// Tensors 0 to 4. Optimising removes the dead tensor 1 and its operator 0, and makes operators 1 and 2 one.
constexpr std::string_view kShrinkingGraph = R"(module {
  input %x: f32[4]
  %dead: f32[4] = Neg(%x)
  %sum: f32[4] = Add(%x, %x)
  %clamped: f32[4] = ReLU(%sum)
  %y: f32[4] = Tanh(%clamped)
  output %y })";

}  // namespace

class LosslessSavingTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;
  std::string notices_;

  std::filesystem::path pathOf(const char* name) const { return folder_.filePath(name).toStdString(); }

  std::string saved(const Model& model, const char* name = "model.tflite") {
    notices_ = join(passes::saveStage(model, pathOf(name)), "\n");
    return std::string(readFile(pathOf(name)).text());
  }
  std::string fileFrom(const std::string& text) { return saved(test::parseSound(text)); }

  /// The file after it was saved over itself, and then as .circle, as text and as .tflite again.
  std::string travelled(const std::string& file) {
    writeFile(pathOf("model.tflite"), file);
    const std::string circle = saved(opened(saved(loadModel(pathOf("model.tflite")))), "model.circle");
    return saved(opened(saved(opened(circle), "model.coco")));
  }

  std::string refusalOf(const Model& model, const char* name = "refused.tflite") {
    const std::string error = test::errorOf([&] { saved(model, name); });
    return exists(pathOf(name)) ? "a file was written" : error;
  }

private slots:
  void keepsEveryFieldOfTensorsAndOperators() {
    const std::string file = travelled(fileFrom(R"(
      description "a\x00b"
      signature "serve" module 0 ("x" in0) -> ("y" out0)
      signature_tag "serve" "old"
      module {
        input %x: f32[] omits_rank
        object %state: f32[1,2] shape_signature[?,2] variable
        object %gate: i16[0] quant(scale=[0.5], zero_point=[0])
        %list: variant[] holds i32[?,3] holds f16[] omits_rank =
            Custom{custom_code="Mine"}(%x, %state) with(_, %gate, _) mutates[0,1] options_format(1)
        input %m: f32[1,1]
        %y: f32[1,1] = FullyConnected{quant_spec=x"0102"}(%m, %m, _) custom_code "c" custom_options x"03"
        output %y
        output %list
      })"));
    QVERIFY(!tensorOf(file, 0).has_rank());
    QVERIFY(tensorOf(file, 1).has_rank());
    QCOMPARE(listOf(tensorOf(file, 1).shape()), (std::vector{1, 2}));
    QCOMPARE(listOf(tensorOf(file, 1).shape_signature()), (std::vector{-1, 2}));
    const auto& parts = *tensorOf(file, 3).variant_parts();
    QCOMPARE(listOf(parts[0]->shape()), (std::vector{-1, 3}));
    QVERIFY(parts[0]->has_rank() && !parts[1]->has_rank() && parts[1]->type() == wire::TensorType::FLOAT16);
    QCOMPARE(listOf(operatorOf(file, 0).intermediates()), (std::vector{-1, 2, -1}));
    QCOMPARE(listOf(operatorOf(file, 0).mutates_input()), (std::vector{0, 1}));
    QCOMPARE(static_cast<int>(operatorOf(file, 0).custom_options_format()), 1);
    QCOMPARE(listOf(operatorOf(file, 1).options_as_FullyConnectedOptions()->quant_spec()), (std::vector{1, 2}));
    QCOMPARE(listOf(operatorOf(file, 1).custom_options()), std::vector{3});
    QCOMPARE(tablesOf(file).operator_codes()->Get(1)->custom_code()->str(), "c");
    QCOMPARE(tablesOf(file).signatures()->Get(0)->tag()->str(), "old");
    QCOMPARE(tablesOf(file).description()->str(), "a\0b"s);
    QVERIFY(!tensorOf(travelled(RawFile().build()), 0).has_rank());
  }

  void keepsAnyBytesAfterTheFlatBuffer() {
    std::mt19937 engine(1);
    for (int round = 0; round < 40; ++round) {
      std::string trailer(engine() % 24, '\0');
      for (int left = 1 + round * round; left > 0; --left) trailer += static_cast<char>(1 + engine() % 255);
      trailer.append(engine() % 24, '\0');
      const std::string plain = RawFile{.options = std::vector<std::uint8_t>(round)}.build();
      const std::string file = travelled(plain + trailer);
      QVERIFY(file.ends_with(trailer));
      QVERIFY(diffModels(opened(plain + trailer), opened(file)).empty());
      QCOMPARE(diffModels(opened(plain), opened(file)).outsideGraph.size(), 1);
      QCOMPARE(saved(opened(file)), file);
      QVERIFY(extrasOf(opened(travelled(plain)).info()).trailers.empty());
    }
  }

  void offsetsFollowTheDataThatTheyPointAt() {
    const std::string program = "\0\0compiled"s;
    RawFile raw{"DISPATCH_OP", pointerOptions("bytecode_offset", 4096, program.size()), 0, 4096 + 64};
    raw.tail = program + std::string(64 - program.size(), '\0') + "\0\0\0\x40signed"s;
    const std::string file = travelled(raw.build());
    const auto& stored = *operatorOf(file, 0).custom_options();
    const flexbuffers::Map options = flexbuffers::GetRoot(stored.data(), stored.size()).AsMap();
    const std::uint64_t offset = options["bytecode_offset"].AsUInt64();
    QCOMPARE(file.substr(offset, options["bytecode_size"].AsUInt64()), program);
    QCOMPARE(offset % 4096, 0);
    const wire::Buffer& weights = *tablesOf(file).buffers()->Get(tensorOf(file, 1).buffer());
    QCOMPARE(file.substr(weights.offset(), weights.size()), "\0\0\0\x40"s);
    QCOMPARE(weights.offset() % 64, 0);
    QVERIFY(file.ends_with("signed"));

    const Model original = opened(raw.build());
    RawFile moved{"DISPATCH_OP", pointerOptions("bytecode_offset", 4100, program.size()), 0, 4096};
    moved.tail = "\0\0\0\x40"s + program + "signed";
    QVERIFY(diffModels(original, opened(moved.build())).empty());
    raw.tail[4] = 'X';
    QCOMPARE(diffModels(original, opened(raw.build())).changed.at(0).differences.at(0).subject, "bytecode");
    raw.options = pointerOptions("bytecode_offset", 9000, 5);
    VERIFY_CONTAINS(refusalOf(opened(raw.build())), "an NPU program that the model does not have");

    const std::string large = travelled(RawFile{.largeOptionsOffset = 4096, .tail = "large"}.build());
    QCOMPARE(large.substr(operatorOf(large, 0).large_options_offset(), operatorOf(large, 0).large_options_size()),
             "large");
  }

  void bytesThatAnUnknownOperatorPointsAtStayInPlace() {
    const std::string file = RawFile{.options = pointerOptions("where", 4096, 4), .tail = "data"}.build();
    QCOMPARE(travelled(file).substr(4096), "data");
    VERIFY_CONTAINS(refusalOf(test::parse(printModel(opened(file)) + metadataLine("long", std::string(5000, 'm')))),
                    "operator 0 (Mine) seems to point at them");
  }

  void theZipCountsFromTheStartOfTheFile() {
    test::writeZip(pathOf("labels.zip"), {{"labels.txt", "cat\ndog\n"}});
    const std::string plain = RawFile().build();
    const std::string file = travelled(plain + "signed" + std::string(readFile(pathOf("labels.zip")).text()));
    // libzip takes offsets as they stand.
    QCOMPARE(readArchiveEntry(Bytes::copyOf(file), "labels.txt").text(), "cat\ndog\n");
    VERIFY_CONTAINS(file, "signedPK\3\4");

    for (const std::size_t start : {std::size_t{0}, plain.size()}) {
      QCOMPARE(listArchive(opened(plain + zip64At(start)).info().archive).at(0).name, "a");
      const std::string wide = travelled(plain + zip64At(start));
      QVERIFY(wide.ends_with(zip64At(wide.size() - zip64At(0).size())));
    }
  }

  void refusesToDropAFieldOfANewerSchema() {
    for (const char* table : {"Tensor", "AddOptions"}) {
      const Model model = opened(RawFile{.customCode = nullptr, .newFieldIn = table}.build());
      const std::string field = "field 23 of "s + table;
      VERIFY_CONTAINS(test::faultsOf(model), field);
      VERIFY_CONTAINS(refusalOf(model), field);
      VERIFY_CONTAINS(refusalOf(model, "refused.coco"), field);
      VERIFY_CONTAINS(refusalOf(test::parse(printModel(model))), field);
      VERIFY_CONTAINS(diffModels(opened(RawFile{.customCode = nullptr}.build()), model).outsideGraph.at(0), field);
    }
  }

  void anOfflinePlanKeepsOnlyTheOffsetsThatAreStillSafe() {
    const std::string plan = wordsOf({1, 0, 5, 0, 16, 16, 32, 48});
    const std::string file = travelled(fileFrom(metadataLine("OfflineMemoryAllocation", plan).append(kShrinkingGraph)));
    QCOMPARE(metadataOf(file, "OfflineMemoryAllocation"), plan);
    // The fused operator writes its result earlier, and reads its input later, than the plan allowed for.
    const Model optimised = after(opened(file), "optimize");
    QCOMPARE(metadataOf(saved(opened(printModel(optimised))), "OfflineMemoryAllocation"),
             wordsOf({1, 0, 3, -1, -1, 48}));
    VERIFY_CONTAINS(notices_, "leaves 2 more tensors to the runtime");
    QCOMPARE(metadataOf(saved(after(opened(file), "remove-dead")), "OfflineMemoryAllocation"),
             wordsOf({1, 0, 4, 0, 16, 32, 48}));

    std::string compiled = metadataLine("OfflineMemoryAllocation", plan).append(kShrinkingGraph);
    compiled.replace(compiled.find("Tanh"), 4, "Custom{custom_code=\"npu\"}");
    VERIFY_CONTAINS(refusalOf(after(opened(fileFrom(compiled)), "optimize")), "may rely on the offset");
  }

  void metadataFollowsTheOperatorsThatItNames() {
    const std::string file =
        fileFrom(metadataLine("model_control_dependencies", "\1\1\2\0\2\4\6"s) +
                 metadataLine("ONE_op_table", wordsOf({3, 1, 1, 7, 2, 1, 8, 3, 1, 9})) + std::string(kShrinkingGraph));
    const std::string optimised = saved(after(opened(file), "optimize"));
    QCOMPARE(metadataOf(optimised, "model_control_dependencies"), "\1\1\1\0\2"s);
    QCOMPARE(metadataOf(optimised, "ONE_op_table"), wordsOf({2, 0, 2, 7, 8, 1, 1, 9}));

    for (const char* name : {"ONE_execution_plan_table", "OfflineMemoryAllocation", "ONE_op_table"}) {
      const std::string unreadable = travelled(fileFrom(metadataLine(name, "????").append(kShrinkingGraph)));
      QCOMPARE(metadataOf(unreadable, name), "????");
      VERIFY_CONTAINS(refusalOf(after(opened(unreadable), "optimize")), name);
    }
  }

  void aCompressedTensorKeepsItsPalette() {
    const std::string text = R"(
      input %x: i8[8] quant(scale=[1], zero_point=[0])
      object %unused: i8[2] = [1, 2]
      object %w: i8[8] quant(scale=[1], zero_point=[0]) = x"a5" palette(1, x"0307")
      %y: i8[8] quant(scale=[1], zero_point=[0]) = Mul(%x, %w)
      output %y)";
    const Model model = opened(travelled(fileFrom(text)));
    const std::string file = saved(after(model, "optimize"));
    const std::string metadata = metadataOf(file, "COMPRESSION_METADATA");
    const auto& entry =
        *flatbuffers::GetRoot<wire::Compression>(metadata.data())->subgraphs()->Get(0)->tensors()->Get(0);
    QCOMPARE(entry.tensor(), 1);
    QCOMPARE(entry.index_bits(), 1);
    QCOMPARE(bufferOf(file, tensorOf(file, 1).buffer()), "\xa5");
    QCOMPARE(bufferOf(file, entry.values()), "\3\7");
    const std::string other = QString::fromStdString(text).replace("0307", "0308").toStdString();
    QCOMPARE(diffModels(model, test::parse(other)).changed.size(), 1);
  }

  void aVersionThatRisesIsAnnounced() {
    const std::string file = fileFrom(metadataLine("min_runtime_version", "2.3.0") + R"(module {
      input %x: f32[1,1,1,1] object %s: i32[4] = [1, 1, 1, 1] object %b: f32[1] = [1]
      %t: f32[1,1,1,1] = TransposeConv{padding=SAME, stride_h=1, stride_w=1}(%s, %x, %x, %b) version(3)
      %y: f32[1,1,1,1] = ReLU(%t) output %y })");
    VERIFY_EMPTY(notices_);
    QCOMPARE(metadataOf(saved(after(opened(file), "optimize")), "min_runtime_version"), "2.13.0"s + std::string(10, 0));
    VERIFY_CONTAINS(notices_, "TransposeConv rises from version 3 to 4");
    VERIFY_CONTAINS(notices_, "min_runtime_version rises from 2.3.0 to 2.13.0");
  }

  void newerTypesGetTheirVersions_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<int>("version");
    QTest::newRow("float16") << "input %x: f16[2] %y: f16[2] = Add(%x, %x)" << 6;
    QTest::newRow("bfloat16") << "input %x: bf16[2] %y: f32[2] = Cast(%x)" << 7;
    QTest::newRow("float8") << "input %x: f8e5m2[2] %y: f8e5m2[4] = Concatenation(%x, %x)" << 7;
    QTest::newRow("int2") << "input %x: i2[4] quant(scale=[1], zero_point=[0]) %y: f32[4] = Dequantize(%x)" << 7;
    QTest::newRow("int4 to float") << "input %x: i4[2] %y: f32[2] = Cast(%x)" << 6;
    QTest::newRow("int4 to integers") << "input %x: i4[2] %y: i32[2] = Cast(%x)" << 10;
  }
  void newerTypesGetTheirVersions() {
    QFETCH(QString, text);
    QFETCH(int, version);
    QCOMPARE(tablesOf(fileFrom(text.toStdString() + " output %y")).operator_codes()->Get(0)->version(), version);
  }

  void theConvertersOwnVersionStays() {
    const std::string file =
        fileFrom(metadataLine("CONVERSION_METADATA", "") +
                 "module { input %x: f16[2] %y: f16[2] = Add(%x, %x) covers_version(6) output %y }");
    QCOMPARE(tablesOf(travelled(file)).operator_codes()->Get(0)->version(), 1);
  }

  void anOperatorThatAPassLeftDeadIsNotSaved() {
    const Model model = opened(fileFrom(R"(
      input %x: f32[2] %other: f32[2] = Neg(%x) %both: f32[4] = Concatenation(%x, %other)
      object %begin: i32[1] = [0] object %size: i32[1] = [1] %y: f32[1] = Slice(%both, %begin, %size) output %y)"));
    for (const char* pipeline : {"bypass-concatenation", "optimize"})
      QCOMPARE(test::operatorsOf(opened(saved(after(model, pipeline)))), "Slice");
    QCOMPARE(test::operatorsOf(opened(travelled(fileFrom(std::string(kShrinkingGraph))))), "Neg Add ReLU Tanh");
  }

  void noOriginIsCutOff() {
    constexpr int kLength = 5000;
    std::string text = "input %x: f32[2]";
    for (int i = 0; i < kLength; ++i)
      text += fmt::format(" %a{0}: f32[2] = Neg(%x) from({0}) = Custom{{custom_code=\"sink\"}}(%a{0})", i);
    const Model merged = after(test::parseSound(text), "common-subexpressions");
    std::size_t origins = 0;
    for (const InstrId instr : merged[{0}].program()) origins += merged[{0}][instr].origins.size();
    QCOMPARE(origins, kLength);
    QCOMPARE(merged[{0}][InstrId{0}].origins.size(), kMostOrigins);
  }
};

QTEST_APPLESS_MAIN(LosslessSavingTest)
#include "LosslessSavingTest.moc"
