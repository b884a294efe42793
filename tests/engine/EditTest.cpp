// The edits of passes/edit, as the window and batch mode apply them.
#define QT_NO_EMIT  // passes::Builder has a function of that name.
#include <QtTest>

#include <flatbuffers/flexbuffers.h>
#include <metadata_generated.h>

#include "core/diff/StageDiff.h"
#include "core/formats/Exporter.h"
#include "core/formats/Files.h"
#include "core/formats/ModelFile.h"
#include "core/formats/ModelNotes.h"
#include "core/formats/Npy.h"
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ops/FlexMap.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "core/tensor/TensorValues.h"
#include "core/text/Printer.h"
#include "engine/edit/Edits.h"
#include "engine/edit/SavableStage.h"
#include "engine/inputs/Pictures.h"
#include "passes/edit/ShapeHistory.h"
#include "passes/edit/Wiring.h"
#include "runtime/agreement/Tolerance.h"
#include "tests/support/Models.h"
#include "tests/support/Paths.h"
#include "tests/support/RandomGraph.h"
#include "tests/support/SweepCases.h"
#include "tests/support/Zip.h"

using namespace passlens;
using namespace passlens::engine;

namespace {

using Outcome = ShapeCheck::Outcome;

/// As a file would give it back. Throws if the edit is refused, or if its check does not pass.
Model edited(const Model& model, const EditRequest& request) {
  const AppliedEdit edit = applyEdit(model, request);
  require(edit.changesModel(), "{}", edit.summary());
  if (edit.check) require(edit.check->outcome == Outcome::Passed, "{}", edit.check->text);
  std::string file;
  for (const Bytes& part : exportModel(edit.stage.model, FileFormat::Tflite).parts) file += part.text();
  return readModel(Bytes::copyOf(file));
}

std::string refusalOf(const Model& model, const EditRequest& request) {
  return test::errorOf([&] { edited(model, request); });
}

EditRequest shapes(const char* text) { return {"set-shapes", {{"shapes", text}}}; }

/// "x f32[1,4] -> y f32[1,4]", with the tensors' names.
std::string interfaceOf(const Model& model) {
  const Module& module = model[{0}];
  const auto text = [&](auto claim) { return module[claim].name + " " + specText(module[claim]); };
  return join(module.inputs(), ", ", text) + " -> " + join(module.outputs(), ", ", text);
}

/// "key: a=0 b=1 -> y=0", with the positions in the module.
std::string signaturesOf(const Model& model) {
  return join(model.info().signatures, "; ", [&](const Signature& signature) {
    const auto text = [](const auto& entry) { return fmt::format("{}={}", entry.name, entry.arg.value); };
    return signature.key + ": " + join(signature.inputs, " ", text) + " -> " + join(signature.outputs, " ", text);
  });
}

std::vector<double> firstOutput(const Model& model, const std::vector<Tensor>& inputs) {
  return realValues(runStage(model, inputs).outputs.at(0).value());
}

Model twoByTwo() {
  return test::parseSound(R"(
    signature "run" module 0 ("left" in0, "right" in1) -> ("sum" out0, "product" out1)
    module {
      input %a: f32[1,2]  input %b: f32[1,2]
      %t: f32[1,2] = Tanh(%a)
      %s: f32[1,2] = Add(%t, %b)
      %p: f32[1,2] = Mul(%s, %b)
      output %s  output %p
    })");
}

/// The second input is normalised, and the second output has labels.
Model withNotes() {
  namespace meta = wire::meta;
  flatbuffers::FlatBufferBuilder builder;
  const auto notes = [&](bool isNormalised, bool hasLabels) {
    const std::vector<float> mean{100};
    const std::vector<float> deviation{50};
    const auto units = builder.CreateVector(
        std::vector{meta::CreateProcessUnit(builder, meta::Processing::Normalization,
                                            meta::CreateNormalizationDirect(builder, &mean, &deviation).Union())});
    const auto files = builder.CreateVector(std::vector{meta::CreateAssociatedFileDirect(builder, "names.txt", 2)});
    meta::TensorNotesBuilder table(builder);
    if (isNormalised) table.add_process_units(units);
    if (hasLabels) table.add_files(files);
    return table.Finish();
  };
  const auto inputs = builder.CreateVector(std::vector{notes(false, false), notes(true, false)});
  const auto outputs = builder.CreateVector(std::vector{notes(false, false), notes(false, true)});
  meta::SubGraphNotesBuilder subgraph(builder);
  subgraph.add_inputs(inputs);
  subgraph.add_outputs(outputs);
  const auto subgraphs = builder.CreateVector(std::vector{subgraph.Finish()});
  meta::ModelNotesBuilder root(builder);
  root.add_subgraphs(subgraphs);
  builder.Finish(root.Finish(), "M001");

  const QTemporaryDir folder;
  const std::filesystem::path zip = folder.filePath("labels.zip").toStdString();
  test::writeZip(zip, {{"names.txt", "cat\ndog"}});
  return test::parseSound(
      printModel(twoByTwo()) +
      fmt::format("metadata \"TFLITE_METADATA\" x\"{}\" archive x\"{}\"",
                  hex({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()}),
                  hex(readFile(zip).text())));
}

/// Each input gets a first axis of 1, which a Reshape takes off again. So its operators see no batch axis at all.
Model withBatchAxis(const Model& model) {
  Rewriter rewriter(model, "");
  Change change = rewriter.begin({ModuleId{0}}, "");
  const Module& module = change.module();
  for (const InputId input : module.inputs()) {
    const ObjectId object = passes::objectOf(module, input);
    TensorSpec spec = module[object];
    require(spec.count() > 0 && !spec.isPerChannel(), "it cannot have another axis");
    const ObjectId shape = passes::addIntegerConstant(change, spec.shape, "");
    passes::insertAfterInput(change, object, passes::operationOf(OpKind::Reshape, {shape}));
    spec.shape.insert(spec.shape.begin(), 1);
    passes::setSpec(change, object, spec);
  }
  change.commit();
  return rewriter.model();
}

const char* const kQuantised = R"(
  module {
    input %x: f32[1,2]
    %q: i8[1,2] quant(scale=[0.1], zero_point=[-28]) = Quantize(%x)
    %r: i8[1,2] quant(scale=[0.1], zero_point=[-28]) = ReLU(%q)
    %y: f32[1,2] = Dequantize(%r)
    output %y
  })";

const char* const kSegmenter = R"(
  module {
    input %x: f32[1,9,9,2]
    %small: f32[1,5,5,2] = MaxPool2D{padding=SAME, stride_h=2, stride_w=2, filter_height=2, filter_width=2}(%x)
    %mean: f32[1,1,1,2] = AvgPool2D{padding=VALID, stride_h=5, stride_w=5, filter_height=5, filter_width=5}(%small)
    object %five: i32[2] = [5, 5]
    %spread: f32[1,5,5,2] = ResizeBilinear{align_corners=true}(%mean, %five)
    %sum: f32[1,5,5,2] = Add(%small, %spread)
    object %rows: i32[3] = [1, 25, 2]
    %tokens: f32[1,25,2] = Reshape(%sum, %rows)
    object %square: i32[4] = [1, 5, 5, 2]
    %image: f32[1,5,5,2] = Reshape(%tokens, %square)
    object %nine: i32[2] = [9, 9]
    %y: f32[1,9,9,2] = ResizeBilinear{align_corners=true}(%image, %nine)
    output %y
  })";

/// A dilated convolution as old converters wrote it, a crop and a transposed convolution, for an input of n by n.
Model dilatedAt(int n) {
  const int extra = n % 2;
  const int half = (n + 4 + extra) / 2;
  return test::parseSound(fmt::format(R"(
    module {{
      input %x: f32[1,{0},{0},1]
      object %block: i32[2] = [2, 2]  object %pads: i32[2,2] = [2, {1}, 2, {1}]  object %crops: i32[2,2] = [0, {2}, 0, {2}]
      object %w: kernel f32[1,3,3,1] = [1, 2, 3, 4, 5, 6, 7, 8, 9]
      %a: f32[4,{3},{3},1] = SpaceToBatchND(%x, %block, %pads)
      %b: f32[4,{4},{4},1] = Conv2D{{padding=VALID, stride_h=1, stride_w=1}}(%a, %w)
      %c: f32[1,{0},{0},1] = BatchToSpaceND(%b, %block, %crops)
      object %begin: i32[4] = [0, 1, 1, 0]  object %size: i32[4] = [1, {5}, {5}, 1]  object %large: i32[4] = [1, {6}, {6}, 1]
      %d: f32[1,{5},{5},1] = Slice(%c, %begin, %size)
      %y: f32[1,{6},{6},1] = TransposeConv{{padding=SAME, stride_h=2, stride_w=2}}(%large, %w, %d)
      output %y
    }})",
                                      n, 2 + extra, extra, half, half - 2, n - 2, 2 * (n - 2)));
}

}  // namespace

class EditTest : public QObject {
  Q_OBJECT

private slots:
  void renamesTensorsEntriesAndSignatures();
  void reordersAddsAndCuts();
  void aCutKeepsOnlyTheStateThatItUses();
  void metadataAndLabelsFollow();
  void damagedMetadataStaysAsItIs();
  void changesTypesAtTheEdge();
  void picturesKeepTheirRangeWhenAnInputBecomesFloat();
  void takesNhwc();
  void bypasses();
  void changesAttributes();
  void replacesConstants();
  void keepsOneSignatureWithItsCallees();
  void aBatchStaysApartWhereTheConverterMixedItIn();
  void aBatchOfAnyOperatorIsRightOrRefused();
  void aBatchOfARandomGraphIsRight();
  void aLargerBatchIsRescaledAndChecked();
  void aNewSizeGivesWhatAModelOfThatSizeGives();
  void aReshapeTargetFollowsItsInput();
  void refusesShapesWithTheOperator();
  void followsNumbersThatStandForSizes();
  void findsTheLastStageThatCanBeSaved();
};

void EditTest::renamesTensorsEntriesAndSignatures() {
  const Model model = twoByTwo();
  for (const char* name : {"left", "a", "in0"}) {
    const Model renamed = edited(model, {"rename", {{"from", name}, {"to", "x, \"y\""}}});
    QCOMPARE(renamed[{0}][InputId{0}].name, "x, \"y\"");
    QCOMPARE(signaturesOf(renamed), "run: x, \"y\"=0 right=1 -> sum=0 product=1");
  }
  QCOMPARE(edited(model, {"rename", {{"from", "run"}, {"to", "go"}}}).info().signatures[0].key, "go");
  QCOMPARE(diffText(model, applyEdit(model, {"rename", {{"from", "run"}, {"to", "go"}}}).stage.model),
           "- signature \"run\"\n+ signature \"go\"\n");
  VERIFY_CONTAINS(diffText(model, applyEdit(model, {"rename", {{"from", "t"}, {"to", "u"}}}).stage.model), "+ object");
  VERIFY_CONTAINS(refusalOf(model, {"rename", {{"from", "a"}, {"to", "t"}}}), "has that name already");
  VERIFY_CONTAINS(refusalOf(model, {"rename", {{"from", "a"}, {"to", "right"}}}), "has an input called \"right\"");
  VERIFY_CONTAINS(refusalOf(model, {"rename", {{"from", "none"}, {"to", "x"}}}), "nothing called \"none\"");
}

void EditTest::reordersAddsAndCuts() {
  const Model model = twoByTwo();
  const EditRequest swap{"order-inputs", {{"names", "right"}}};
  QCOMPARE(signaturesOf(edited(model, swap)), "run: right=0 left=1 -> sum=0 product=1");
  QCOMPARE(diffStages(model, applyEdit(model, swap).stage.model).size(), 2U);
  VERIFY_CONTAINS(refusalOf(model, {"order-outputs", {{"names", "sum,0"}}}), "named twice");
  VERIFY_CONTAINS(refusalOf(model, {"order-outputs", {{"names", "sum"}}}), "in that order already");

  QCOMPARE(signaturesOf(edited(model, {"add-output", {{"tensor", "t"}, {"name", "inner"}}})),
           "run: left=0 right=1 -> sum=0 product=1 inner=2");
  const Model head = edited(model, {"cut", {{"to", "t"}}});
  QCOMPARE(test::operatorsOf(head), "Tanh");
  QCOMPARE(signaturesOf(head), "run: left=0 -> t=0");
  const Model tail = edited(model, {"cut", {{"from", "t"}, {"to", "product"}}});
  QCOMPARE(test::operatorsOf(tail), "Add Mul");
  QCOMPARE(signaturesOf(tail), "run: right=0 t=1 -> product=0");
  VERIFY_CONTAINS(refusalOf(model, {"cut", {{"from", "s"}, {"to", "t"}}}), "no output depends on");
}

void EditTest::aCutKeepsOnlyTheStateThatItUses() {
  const Model model = test::parseSound(R"(
    module {
      input %x: f32[2]
      %h: resource[] = VarHandle{shared_name="first"}()
      %g: resource[] = VarHandle{shared_name="second"}()
      = AssignVariable(%h, %x)
      %a: f32[2] = ReadVariable(%h)
      %b: f32[2] = Tanh(%a)
      = AssignVariable(%g, %b)
      %y: f32[2] = Custom{custom_code="Mine"}(%b)
      output %y
    })");
  QCOMPARE(test::operatorsOf(edited(model, {"cut", {{"to", "a"}}})), "VarHandle AssignVariable ReadVariable");
}

void EditTest::metadataAndLabelsFollow() {
  const std::vector<std::string> labels{"cat", "dog"};
  Model model = edited(withNotes(), {"order-inputs", {{"names", "1"}}});
  QCOMPARE(embeddedNormalisation(model, 0).value().mean, std::vector<float>{100});
  QVERIFY(!embeddedNormalisation(model, 1));
  model = edited(model, {"add-output", {{"tensor", "t"}}});
  model = edited(model, {"order-outputs", {{"names", "t,sum"}}});
  QVERIFY(embeddedLabels(model, 0).empty() && embeddedLabels(model, 1).empty());
  QCOMPARE(embeddedLabels(model, 2), labels);
  model = edited(model, {"cut", {{"to", "product"}}});
  QCOMPARE(embeddedLabels(model, 0), labels);

  // Pixels then go in as they are.
  model = edited(model, {"set-input-type", {{"name", "right"}, {"type", "uint8"}}});
  QCOMPARE(model[{0}][InputId{0}].scale(), 1 / 50.0F);
  QCOMPARE(model[{0}][InputId{0}].zeroPoint(), 100);
}

void EditTest::damagedMetadataStaysAsItIs() {
  const Model model = withNotes();
  const std::string whole(model.info().metadata.at(0).data.text());
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string spoilt = whole;
    spoilt[at] = static_cast<char>(spoilt[at] + 0x54);
    Rewriter rewriter(model, "");
    Change change = rewriter.begin({ModuleId{0}}, "");
    change.setMetadata({{"TFLITE_METADATA", Bytes::copyOf(spoilt)}});
    change.commit();
    const std::string refusal = test::errorOf([&] {
      const Model after = applyEdit(rewriter.model(), {"order-inputs", {{"names", "1"}}}).stage.model;
      require(after.info().metadata.at(0).data.text().find(spoilt) != std::string_view::npos, "bytes are lost");
    });
    if (!refusal.empty()) VERIFY_CONTAINS(refusal, "of a later version");
  }
}

void EditTest::changesTypesAtTheEdge() {
  const Model model = test::parseSound(kQuantised);
  const std::vector<double> reals{-1, 2.5};
  const std::vector<double> expected = firstOutput(model, {fromRealValues(model[{0}][InputId{0}], reals)});
  const std::pair<const char*, const char*> steps[] = {
      {"int8", "ReLU"}, {"uint8", "Quantize ReLU Quantize"}, {"float32", "Quantize ReLU Dequantize"}, {"int8", "ReLU"}};
  Model now = model;
  for (const auto& [type, operators] : steps) {
    now = edited(edited(now, {"set-input-type", {{"type", type}}}), {"set-output-type", {{"type", type}}});
    QCOMPARE(test::operatorsOf(now), operators);
    QCOMPARE(now[{0}][InputId{0}].name + now[{0}][OutputId{0}].name, "xy");
    const std::vector<double> found = firstOutput(now, {fromRealValues(now[{0}][InputId{0}], reals)});
    QVERIFY(found[0] == 0 && std::abs(found[1] - expected[1]) < 1e-6);
  }

  VERIFY_CONTAINS(refusalOf(twoByTwo(), {"set-input-type", {{"type", "int8"}}}), "give their range");
  VERIFY_CONTAINS(refusalOf(twoByTwo(), {"set-input-type", {{"type", "int8"}, {"range", "1,1"}}}), "is no range");
  // The first output is read again, and its reader goes on seeing floats.
  const Model narrow = edited(twoByTwo(), {"set-output-type", {{"name", "sum"}, {"type", "int8"}, {"range", "-4,4"}}});
  QCOMPARE(test::operatorsOf(narrow), "Tanh Add Quantize Mul");
  const std::vector<Tensor> inputs = randomInputsFor(narrow);
  QCOMPARE(runStage(narrow, inputs).outputs[1]->data, runStage(twoByTwo(), inputs).outputs[1]->data);

  const Model tokens = test::parseSound(
      "module { input %ids: i64[3] input %f: f32[3] %c: i32[3] = Cast(%ids) %y: i32[3] = Neg(%c) output %y output %f "
      "}");
  const Model plain = edited(tokens, {"set-input-type", {{"type", "int32"}}});
  QCOMPARE(test::operatorsOf(plain), "Neg");
  QCOMPARE(interfaceOf(plain), "ids i32[3], f f32[3] -> y i32[3], f f32[3]");
}

void EditTest::picturesKeepTheirRangeWhenAnInputBecomesFloat() {
  for (const char* start : {"u8[1,8,8,3] %y: f32[1,8,8,3] = Cast(%x)",
                            "i8[1,8,8,3] quant(scale=[0.25], zero_point=[-100]) %y: f32[1,8,8,3] = Dequantize(%x)"}) {
    const Model model = test::parseSound(fmt::format("input %x: {} %z: f32[1,8,8,3] = Neg(%y) output %z", start));
    const Model floating = edited(model, {"set-input-type", {{"type", "float32"}}});
    QCOMPARE(test::operatorsOf(floating), "Neg");
    QCOMPARE(defaultNormalisation(floating, {0}, 0).mean, defaultNormalisation(model, {0}, 0).mean);
    QCOMPARE(defaultNormalisation(floating, {0}, 0).deviation, defaultNormalisation(model, {0}, 0).deviation);
  }
}

void EditTest::takesNhwc() {
  const Model plain = test::parseSound("module { input %x: f32[1,2,1,5] %y: f32[1,2,1,5] = Neg(%x) output %y }");
  const Model turned = edited(plain, {"nhwc-input", {{"input", "x"}}});
  QCOMPARE(interfaceOf(turned), "x f32[1,1,5,2] -> y f32[1,2,1,5]");
  QCOMPARE(firstOutput(turned, {makeTensor<float>(ElementType::Float32, {1, 1, 5, 2}, {0, 5, 1, 6, 2, 7, 3, 8, 4, 9})}),
           (std::vector<double>{0, -1, -2, -3, -4, -5, -6, -7, -8, -9}));
  const Model quantised = test::parseSound(R"(
    module {
      input %x: f32[1,3,8,8]  object %order: i32[4] = [0, 2, 3, 1]
      %q: i8[1,3,8,8] quant(scale=[0.1], zero_point=[0]) = Quantize(%x)
      %t: i8[1,8,8,3] quant(scale=[0.1], zero_point=[0]) = Transpose(%q, %order)
      %y: f32[1,8,8,3] = Dequantize(%t)
      output %y
    })");
  const Model direct = edited(quantised, {"nhwc-input", {{"input", "0"}}});
  QCOMPARE(test::operatorsOf(direct), "Quantize Dequantize");
  VERIFY_CONTAINS(refusalOf(direct, {"nhwc-input", {{"input", "0"}}}), "channels last already");
}

void EditTest::bypasses() {
  const Model last = edited(twoByTwo(), {"bypass", {{"operator", "s"}}});
  QCOMPARE(test::operatorsOf(last), "Tanh Mul");
  QCOMPARE(interfaceOf(last), "a f32[1,2], b f32[1,2] -> s f32[1,2], p f32[1,2]");
  QCOMPARE(signaturesOf(last), signaturesOf(twoByTwo()));
  QCOMPARE(test::operatorsOf(edited(twoByTwo(), {"bypass", {{"operator", "s"}, {"operand", "1"}}})), "Mul");
  VERIFY_CONTAINS(refusalOf(test::parseSound(kQuantised), {"bypass", {{"operator", "q"}}}), "its readers take i8");
  VERIFY_CONTAINS(refusalOf(test::parseSound(kSegmenter), {"bypass", {{"operator", "small"}}}), "(Add)");
}

void EditTest::changesAttributes() {
  const auto set = [](const char* instr, const char* name, const char* value) {
    return EditRequest{"set-attribute", {{"operator", instr}, {"name", name}, {"value", value}}};
  };
  const Model clamped = edited(twoByTwo(), set("s", "fused_activation_function", "relu6"));
  QCOMPARE(test::operatorsOf(clamped), "Tanh Add+ReLU6 Mul");
  QCOMPARE(test::operatorsOf(edited(clamped, set("1", "fused_activation_function", "NONE"))), "Tanh Add Mul");
  const Model pools = test::parseSound(kSegmenter);
  VERIFY_CONTAINS(refusalOf(pools, set("small", "stride", "1")), "it has padding, stride_w");
  VERIFY_CONTAINS(refusalOf(pools, set("small", "stride_w", "1.5")), "takes a value like 2");
  VERIFY_CONTAINS(refusalOf(pools, set("small", "stride_w", "4294967298")), "a file cannot hold");
  VERIFY_CONTAINS(refusalOf(pools, set("small", "padding", "ROUND")), "a file cannot hold");
  VERIFY_CONTAINS(refusalOf(pools, set("small", "stride_w", "1")), "(Add)");

  flexbuffers::Builder options;
  options.Map([&] {
    options.Float("threshold", 0.5F);
    options.String("mode", "fast");
  });
  options.Finish();
  const Model custom =
      edited(test::parseSound(fmt::format("module {{ input %x: f32[2] %y: f32[2] = Custom{{custom_code=\"Mine\", "
                                          "custom_options=x\"{}\"}}(%x) output %y }}",
                                          hex(Bytes::copyOf(options.GetBuffer()).text()))),
             set("y", "threshold", "2"));
  const Attributes read = decodeFlexMap(matchOperation(custom[{0}], {0})->attributes.text("custom_options")).value();
  QCOMPARE(read.real("threshold"), 2.0F);
  QCOMPARE(read.text("mode"), "fast");
}

void EditTest::replacesConstants() {
  const Model model = test::parseSound(R"(
    module {
      input %x: i8[2] quant(scale=[0.5], zero_point=[0])
      object %c: i8[2] quant(scale=[0.5], zero_point=[10]) = [0, 0]
      %y: i8[2] quant(scale=[1.0], zero_point=[0]) = Add(%x, %c)
      output %y
    })");
  const QTemporaryDir folder;
  const auto from = [&](const Tensor& array) {
    const std::string file = folder.filePath("new (1), values.npy").toStdString();
    writeFile(file, writeNpy(array));
    return EditRequest{"set-constant", {{"tensor", "c"}, {"file", file}}};
  };
  const auto storedAfter = [&](const EditRequest& request) {
    const Model after = edited(model, request);
    return previewText(constantValue(after[{0}], after[{0}][test::objectNamed(after[{0}], "c")]).value(), 2);
  };
  QCOMPARE(storedAfter(from(makeTensor<float>(ElementType::Float32, {2}, {1, -2}))), "[12, 6]");
  QCOMPARE(storedAfter(from(makeTensor<std::int64_t>(ElementType::Int64, {1, 2}, {1, -2}))), "[1, -2]");
  QCOMPARE(storedAfter({"set-constant", {{"tensor", "c"}, {"values", "[7,...]"}}}), "[7, 7]");
  VERIFY_CONTAINS(refusalOf(model, from(makeTensor<float>(ElementType::Float32, {2}, {1, 100}))), "element 1 is 100");
  VERIFY_CONTAINS(refusalOf(model, from(makeTensor<float>(ElementType::Float32, {3}, {1, 2, 3}))), "(Add)");
  VERIFY_CONTAINS(refusalOf(model, {"set-constant", {{"tensor", "x"}, {"values", "[1,2]"}}}), "is no constant");
}

void EditTest::keepsOneSignatureWithItsCallees() {
  const Model model = test::parseSound(R"(
    signature "first" module 0 ("x" in0) -> ("y" out0)
    signature "second" module 2 ("x" in0) -> ("y" out0)
    module { input %x: f32[1,2] %y: f32[1,2] = StablehloComposite{name="a", decomposition_subgraph_index=1}(%x) output %y }
    module { input %x: f32[1,2] %y: f32[1,2] = Tanh(%x) output %y }
    module { input %x: f32[1,3] %y: f32[1,3] = StablehloComposite{name="b", decomposition_subgraph_index=3}(%x) output %y }
    module { input %x: f32[1,3] %y: f32[1,3] = Neg(%x) output %y })");
  const Model kept = edited(model, {"keep-signature", {{"signature", "second"}}});
  QCOMPARE(kept.modules().size(), 2U);
  QCOMPARE(signaturesOf(kept), "second: x=0 -> y=0");
  QCOMPARE(firstOutput(kept, {makeTensor<float>(ElementType::Float32, {1, 3}, {1, 2, 3})}),
           (std::vector<double>{-1, -2, -3}));
  VERIFY_CONTAINS(refusalOf(model, {"keep-signature", {{"signature", "third"}}}), "it has \"first\", \"second\"");
  QCOMPARE(signaturesOf(edited(model, {"rename", {{"from", "x"}, {"to", "in"}}})),
           "first: in=0 -> y=0; second: in=0 -> y=0");
  VERIFY_CONTAINS(refusalOf(model, {"add-output", {{"tensor", "1:%0"}}}), "calls subgraph 1");

  // New shapes go through the composite of just that signature.
  const Model larger = edited(model, {"set-shapes", {{"shapes", "4,5"}, {"signature", "second"}}});
  QCOMPARE(specText(larger[{3}][OutputId{0}]), "f32[4,5]");
  QCOMPARE(specText(larger[{1}][OutputId{0}]), "f32[1,2]");
}

void EditTest::aBatchStaysApartWhereTheConverterMixedItIn() {
  const Model model = test::parseSound(R"(
    module {
      input %x: f32[1,4,6]  input %mask: f32[1,4]
      object %axes: i32[2] = [0, 2]  object %column: i32[3] = [1, 4, 1]  object %heads: i32[3] = [2, 4, 3]
      object %where: i32[1,1,1,4,2] = [0, 0, 0, 1, 0, 2, 0, 3]  object %rows: i32[2] = [8, 4]
      %mean: f32[4] = Mean(%x, %axes)
      %m: f32[1,4,1] = Reshape(%mean, %column)
      %centred: f32[1,4,6] = Sub(%x, %m)
      %q: f32[2,4,3] = Reshape(%centred, %heads)
      %scores: f32[2,4,4] = BatchMatMul{adj_y=true}(%q, %q)
      %bias: f32[1,1,1,4] = GatherND(%mask, %where)
      %masked: f32[1,2,4,4] = Add(%scores, %bias)
      %y: f32[8,4] = Reshape(%masked, %rows)
      output %y
    })");
  QCOMPARE(interfaceOf(edited(model, {"set-shapes", {{"batch", "3"}}})), "x f32[3,4,6], mask f32[3,4] -> y f32[3,8,4]");
  QCOMPARE(interfaceOf(edited(model, shapes("x=2,4,6"))), "x f32[2,4,6], mask f32[1,4] -> y f32[2,8,4]");
  QCOMPARE(interfaceOf(edited(twoByTwo(), shapes("left=5,2"))), "a f32[5,2], b f32[5,2] -> s f32[5,2], p f32[5,2]");
}

void EditTest::aBatchOfAnyOperatorIsRightOrRefused() {
  std::set<std::string> batched;
  QStringList faults;
  for (const QFileInfo& archive : QDir(test::sourcePath("tests/data/sweep").c_str()).entryInfoList({"*.zip"})) {
    for (const auto& [name, sweepCase] : test::readCases(archive.filePath().toStdString())) {
      Model model;
      const std::string unfit = test::errorOf([&] { model = withBatchAxis(readModel(sweepCase.model)); });
      if (!unfit.empty() || model[{0}].inputs().empty()) continue;
      const std::string refusal = test::errorOf([&] {
        const ShapeCheck check = applyEdit(model, {"set-shapes", {{"batch", "2"}}}).check.value();
        if (check.outcome == Outcome::Failed) faults += QString::fromStdString(name + ": " + check.text);
        if (check.outcome == Outcome::Passed) batched.insert(instrName(model[{0}], model[{0}].program().back()));
      });
      if (!refusal.empty() && refusal.find("prevents a batch of 2") == std::string::npos)
        faults += QString::fromStdString(name + ": " + refusal);
    }
  }
  for (const QString& fault : std::as_const(faults)) qWarning("%s", qPrintable(fault));
  QCOMPARE(faults.size(), 0);
  for (const char* kind :
       {"Add", "ArgMax", "BatchMatMul", "Concatenation", "Conv2D", "FullyConnected", "Gather", "GatherND", "Mean",
        "Pack", "Pad", "Slice", "Split", "StridedSlice", "Tile", "Transpose", "TransposeConv"})
    QVERIFY2(batched.contains(kind), kind);
}

void EditTest::aBatchOfARandomGraphIsRight() {
  for (int seed = 0; seed < 60; ++seed) {
    const Model graph = test::parseSound(test::randomGraph(3000 + seed));
    const auto isOutputToo = [&](InputId input) { return isOutput(graph[{0}], graph[{0}][input].bag); };
    if (std::ranges::any_of(graph[{0}].inputs(), isOutputToo)) continue;
    const Model model = withBatchAxis(graph);
    const std::string refusal = test::errorOf([&] {
      const ShapeCheck check = applyEdit(model, {"set-shapes", {{"batch", "3"}}}).check.value();
      require(check.outcome == Outcome::Passed, "{}", check.text);
    });
    QVERIFY2(refusal.empty(), fmt::format("seed {}: {}", seed, refusal).c_str());
  }
}

void EditTest::aLargerBatchIsRescaledAndChecked() {
  const auto reducedOver = [](int axis) {
    return test::parseSound(fmt::format(R"(
      module {{
        input %x: f32[4,2,2]  object %flat: i32[2] = [4, 4]  object %axis: i32[1] = [{}]
        %rows: f32[4,4] = Reshape(%x, %flat)
        %sum: f32[4,4] = Cumsum(%rows, %axis)
        %y: f32[4,4] = Tanh(%sum)
        output %y
      }})",
                                        axis));
  };
  QCOMPARE(interfaceOf(edited(reducedOver(1), shapes("1,2,2"))), "x f32[1,2,2] -> y f32[1,4]");
  QCOMPARE(interfaceOf(edited(reducedOver(1), shapes("6,2,2"))), "x f32[6,2,2] -> y f32[6,4]");
  VERIFY_CONTAINS(refusalOf(reducedOver(0), shapes("8,2,2")), "(Cumsum) does not keep the items apart");

  const Model dynamic = test::parseSound("module { input %x: f32[?,2] %y: f32[?,2] = Tanh(%x) output %y }");
  QCOMPARE(interfaceOf(edited(dynamic, shapes("3,5"))), "x f32[3,5] -> y f32[3,5]");
}

void EditTest::aNewSizeGivesWhatAModelOfThatSizeGives() {
  const Model resized = edited(test::parseSound(kSegmenter), shapes("1,13,7,2"));
  QCOMPARE(interfaceOf(resized), "x f32[1,13,7,2] -> y f32[1,13,7,2]");
  VERIFY_CONTAINS(printModel(resized), "filter_width=4, filter_height=7");
  QCOMPARE(resized[{0}][test::objectNamed(resized[{0}], "image")].shape, (Shape{1, 7, 4, 2}));
  QCOMPARE(interfaceOf(edited(dilatedAt(8), shapes("2,9,9,1"))), "x f32[2,9,9,1] -> y f32[2,14,14,1]");
  for (const auto& [from, to] : {std::pair(8, 11), std::pair(9, 12), std::pair(9, 5)})
    VERIFY_EMPTY(
        test::outputDifference(dilatedAt(to), edited(dilatedAt(from), shapes(fmt::format("1,{0},{0},1", to).c_str()))));
}

void EditTest::aReshapeTargetFollowsItsInput() {
  const auto target = [](const Shape& from, const Shape& to, const Shape& newFrom) {
    return passes::ShapeHistory().newReshapeTarget(from, to, newFrom).value_or(Shape());
  };
  QCOMPARE(target({1, 19, 19, 12}, {1, 1083, 1, 4}, {1, 20, 10, 12}), (Shape{1, 600, 1, 4}));
  QCOMPARE(target({1, 1, 1, 24}, {1, 6, 1, 4}, {1, 2, 2, 24}), (Shape{1, 24, 1, 4}));
  QCOMPARE(target({1, 128, 384}, {1, 128, 12, 32}, {1, 64, 384}), (Shape{1, 64, 12, 32}));
  QCOMPARE(target({1, 56, 56, 3}, {1, 8, 7, 8, 7, 3}, {1, 70, 28, 3}), (Shape{1, 10, 7, 4, 7, 3}));
  QCOMPARE(target({1, 56, 56, 3}, {1, 8, 7, 8, 7, 3}, {1, 60, 56, 3}), Shape());
}

void EditTest::refusesShapesWithTheOperator() {
  const Model flat = test::parseSound(R"(
    module {
      input %x: f32[1,2,2,1]  object %w: kernel f32[1,4] = [1, 2, 3, 4]
      %y: f32[1,1] = FullyConnected(%x, %w)
      output %y
    })");
  VERIFY_CONTAINS(refusalOf(flat, shapes("1,4,4,1")),
                  "(FullyConnected) prevents that size: its weights are for rows of 4");
  VERIFY_CONTAINS(refusalOf(flat, shapes("1,4")), "cannot become [1,4]");
  VERIFY_CONTAINS(refusalOf(flat, shapes("0,2,2,1")), "would be empty");
  VERIFY_CONTAINS(refusalOf(flat, shapes("z=1,2,2,1")), "there is no input \"z\"");
  const Model custom =
      test::parseSound("module { input %x: f32[1,2] %y: f32[1,2] = Custom{custom_code=\"Mine\"}(%x) output %y }");
  VERIFY_CONTAINS(refusalOf(custom, shapes("2,2")), "(Mine) prevents a batch of 2");
  VERIFY_CONTAINS(refusalOf(custom, shapes("1,3")), "(Mine) prevents that size");
}

void EditTest::followsNumbersThatStandForSizes() {
  for (const char* division : {"Mul(%flat, %quarter)", "Mul(%quarter, %flat)", "Div(%flat, %four)"}) {
    const Model mean = test::parseSound(fmt::format(R"(
      input %x: f32[1,2,2,1]  object %axes: i32[2] = [1, -2]  object %row: i32[1] = [1]
      object %quarter: f32[] = [0.25]  object %four: f32[] = [4]
      %sum: f32[1,1] = Sum(%x, %axes)
      %flat: f32[1] = Reshape(%sum, %row)
      %y: f32[1] = {}
      output %y)",
                                                    division));
    const Tensor eights = makeTensor<float>(ElementType::Float32, {1, 4, 2, 1}, {8, 8, 8, 8, 8, 8, 8, 8});
    QCOMPARE(firstOutput(edited(mean, shapes("1,4,2,1")), {eights}), std::vector{8.0});
  }

  const auto peakRow = [](int divisor) {
    return test::parseSound(fmt::format(R"(
      input %x: f32[1,3,5]  object %flat: i32[1] = [-1]  object %axis: i32[] = [0]  object %width: i32[] = [{}]
      %all: f32[15] = Reshape(%x, %flat)
      %peak: i32[] = ArgMax{{output_type=INT32}}(%all, %axis)
      %row: i32[] = FloorDiv(%peak, %width)
      output %row)",
                                        divisor));
  };
  VERIFY_CONTAINS(refusalOf(peakRow(5), shapes("1,3,7")), "(FloorDiv) prevents that size: it divides a position by 5");
  VERIFY_EMPTY(refusalOf(peakRow(5), shapes("1,4,5")));
  VERIFY_EMPTY(refusalOf(peakRow(2), shapes("1,3,7")));
}

void EditTest::findsTheLastStageThatCanBeSaved() {
  const Timeline timeline =
      runPipeline(loadModel(test::sourcePath("resources/samples/shapes_unoptimised.tflite")), "default");
  const SavableStage savable = lastSavableStage(timeline, {timeline.stages.size() - 1}, "a.tflite").value();
  const Model optimised = runPipeline(timeline.stages[0].model, "optimize").result();
  QCOMPARE(printModel(timeline.stages[savable.stage].model), printModel(optimised));
  QVERIFY(!lastSavableStage(timeline, {savable.stage}, "a.tflite"));
}

QTEST_APPLESS_MAIN(EditTest)
#include "EditTest.moc"
