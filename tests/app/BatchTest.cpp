// Runs the built program as a script would.
#include <QtTest>
#include <set>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/tensor/TensorValues.h"
#include "tests/app/BatchDriver.h"
#include "tests/support/Models.h"
#include "tests/support/TorchModel.h"
#include "tests/support/Zip.h"

using namespace passlens;
using test::Json;

class BatchTest : public QObject, test::BatchDriver {
  Q_OBJECT

  const QString unoptimised_ = sample("shapes_unoptimised.tflite");

private slots:
  void infoGoesByContent() {
    const Json json =
        batch({"info", write("misnamed.tflite", readFile(sample("shapes_int8.circle").toStdString()).text()), "--json"})
            .json();
    QCOMPARE(json["schema_version"], 1);
    QCOMPARE(json["format"], "circle");
    QVERIFY(json["subgraphs"][0]["operators"] > 5);
    QCOMPARE(json["diagnostics"], Json::array());
  }

  void infoListsOperatorsAndTensors() {
    const QString model = write("decoder.coco", test::torchDecoderText(2));
    const Json main = batch({"info", model, "--operators", "--tensors", "--json"}).json()["subgraphs"][0];
    QCOMPARE(main["operator_list"].size(), main["operators"]);
    const Json key = main["operator_list"][16 + 6];
    QCOMPARE(key["short_name"], "layer.1.attention.key");
    const auto weights =
        std::ranges::find_if(main["tensor_list"], [&](const Json& each) { return each["entity"] == key["inputs"][1]; });
    QCOMPARE((*weights)["short_name"], "layer.1.attention.key.weight");
    QCOMPARE((*weights)["bytes"], 64);
    QCOMPARE(batch({"run", model, "--watch", "layer.1.attention.key", "--json"}).json()["watched"].size(), 1);
  }

  void scopesGivesTheFiguresOfEachLayer() {
    const QString model = write("decoder.coco", test::torchDecoderText(2));
    const Json plain = batch({"scopes", model, "--depth", "2", "--json"}).json();
    QCOMPARE(plain["scopes"].size(), 4);
    QCOMPARE(plain["scopes"][3]["path"], "layer.1");
    QCOMPARE(plain["scopes"][3]["parameters"], 52);
    QCOMPARE(plain["kinds"][0]["operator"], "FullyConnected");
    const Json run = batch({"scopes", model, "--profile", "--error", "--json"}).json();
    QVERIFY(run["profile_runs"] > 1 && run["scopes"][1]["ms"] > 0 && run["scopes"][1]["worst_error"] < 1e-3);
    QVERIFY(run["scopes"][1].contains("worst_error"));
    VERIFY_CONTAINS(batch({"scopes", model}).out, "layer.1");
  }

  void everySampleClassifiesItsPictureOnEachHostBackEnd() {
    std::set<std::string> answers;
    for (const char* model :
         {"shapes_float.tflite", "shapes_int8.tflite", "shapes_int8.circle", "shapes_unoptimised.tflite"}) {
      for (const char* backend : {"cpu", "reference"}) {
        const Json json = batch({"run", sample(model), "--backend", backend, "--input", sample("shapes_input.png"),
                                 "--labels", sample("shapes_labels.txt"), "--json"})
                              .json();
        QVERIFY(json["outputs"][0]["top_classes"][0]["score"] > 0.8);
        QVERIFY(json["placement"][backend] > 5 && json["arena_bytes"] > 0 && json["median_ms"] > 0);
        answers.insert(json["outputs"][0]["top_classes"][0]["label"]);
      }
    }
    QCOMPARE(answers.size(), 1);
  }

  void aDumpOfAnyStageRunsLikeTheModel() {
    const auto classesOf = [](const QStringList& arguments) {
      return batch(QStringList{"run", "--json"} + arguments).json()["outputs"];
    };
    for (const char* after : {"fuse-scale-and-shift@3", "global-data-generation"}) {
      const QString text = write("stage.coco", batch({"dump", unoptimised_, "--after", after}).out);
      QCOMPARE(classesOf({text, "--pipeline", "none"}), classesOf({unoptimised_, "--after", after}));
    }
  }

  void runReadsAndWritesNpyFiles() {
    const QString model =
        write("sub.coco",
              "module { input %a: f32[?] input %b: f32[1] %t: f32[?] = Sub(%a, %b) %y: f32[?] = Abs(%t) output %y }");
    write("input_0.npy", writeNpy(makeTensor<double>(ElementType::Float64, {3}, {1, 2, 3})));
    const QString b = write("b=.npy", writeNpy(makeTensor<float>(ElementType::Float32, {1}, {5})));
    const Outcome outcome = batch({"run", model, "--input-dir", scratch_.path(), "--input", "b=" + b, "--watch", "t",
                                   "--output-dir", file("out"), "--trace", file("trace.json")});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    QCOMPARE(previewText(readNpy(readFile(path("out/output_0.npy"))), 9), "[4.0, 3.0, 2.0]");
    QCOMPARE(previewText(readNpy(readFile(path("out/tensor_0_2.npy"))), 9), "[-4.0, -3.0, -2.0]");
    QCOMPARE(Json::parse(readFile(path("trace.json")).text())["traceEvents"].back()["name"], "Abs");

    const Outcome wrong =
        batch({"run", model, "--input",
               "a=" + write("matrix.npy", writeNpy(makeTensor<float>(ElementType::Float32, {1, 1}, {1})))});
    QCOMPARE(wrong.status, 2);
    VERIFY_CONTAINS(wrong.err, "expected f32[?], found f32[1,1]");
  }

  void runReadsArchivesRawValuesAndConstants() {
    const QString model =
        write("pair.coco", "module { input %a: f32[2] input %b: f32[2] %y: f32[2] = Sub(%a, %b) output %y }");
    const auto run = [&](const QStringList& inputs) {
      const Outcome outcome = batch(QStringList{"run", model, "--output-dir", file("out")} + inputs);
      return outcome.status == 0 ? previewText(readNpy(readFile(path("out/output_0.npy"))), 9) : outcome.err;
    };
    const Tensor small = makeTensor<float>(ElementType::Float32, {2}, {1, 2});
    const std::string large = writeNpy(makeTensor<double>(ElementType::Float64, {2}, {10, 30}));
    const auto archive = [&](const std::map<std::string, std::string_view>& arrays) {
      test::writeZip(path("arrays.npz"), arrays);
      return file("arrays.npz");
    };
    QCOMPARE(run({"--input", archive({{"a.npy", large}, {"b.npy", writeNpy(small)}})}), "[9.0, 28.0]");
    QCOMPARE(run({"--input", archive({{"arr_1.npy", large}, {"arr_0.npy", writeNpy(small)}})}), "[-9.0, -28.0]");
    QCOMPARE(run({"--input", "a=" + archive({{"any.npy", large}}), "--fill", "b=0.5"}), "[9.5, 29.5]");
    VERIFY_CONTAINS(run({"--input", "a=" + archive({{"p.npy", large}, {"q.npy", large}})}), "there are \"p\", \"q\"");

    QCOMPARE(run({"--input", "a=" + write("a.bin", small.data.text()), "--fill", "1=-1"}), "[2.0, 3.0]");
    VERIFY_CONTAINS(run({"--input", "a=" + write("a.raw", "abc")}), "expected f32[2], which takes 8 bytes, found 3");
    VERIFY_CONTAINS(run({"--input", "a=" + write("a.dat", small.data.text())}), "must end in .bin or .raw");
    VERIFY_CONTAINS(run({"--fill", "a=half"}), "takes a number");
    VERIFY_CONTAINS(batch({"run", write("int.coco", "module { input %a: u8[2] output %a }"), "--fill", "300"}).err,
                    "expected u8[2], found 300");
  }

  void picturesAreStretchedCroppedOrLetterboxed() {
    const QString model = write("grey.coco", "module { input %a: u8[1,3,3,1] output %a }");
    const QString wide =
        write("wide.pgm", "P2 9 3 255\n" + QString("9 9 9 200 200 200 9 9 9\n").repeated(3).toStdString());
    for (const auto& [resizing, values] : {std::pair{"stretch", "[9, 200, 9, 9, 200, 9, 9, 200, 9]"},
                                           {"crop", "[200, 200, 200, 200, 200, 200, 200, 200, 200]"},
                                           {"letterbox", "[0, 0, 0, 9, 200, 9, 0, 0, 0]"}}) {
      QCOMPARE(batch({"run", model, "--input", wide, "--resize", resizing, "--output-dir", scratch_.path()}).status, 0);
      QCOMPARE(previewText(readNpy(readFile(path("output_0.npy"))), 9), values);
    }
  }

  void theExitStatusTellsWhatWentWrong() {
    QCOMPARE(batch({"frobnicate"}).status, 2);
    QCOMPARE(batch({"passes", unoptimised_, "--pipeline", "nothing"}).status, 2);
    QCOMPARE(batch({"info", file("absent")}).status, 2);

    const QString malformed =
        write("malformed.coco", "module { object %t \"\\xff\": f32[1] %y: f32[1] = Abs(%t) output %y }");
    const Outcome info = batch({"info", malformed, "--json"});
    QCOMPARE(info.status, 2);
    QCOMPARE(info.json()["diagnostics"][0]["entity"], "I0");
    QCOMPARE(batch({"run", malformed}).status, 2);

    const Outcome custom = batch(
        {"run", write("custom.coco", "module { %y: f32[1] = Custom{custom_code=\"Blob\"}() from(4) output %y }")});
    QCOMPARE(custom.status, 3);
    VERIFY_CONTAINS(custom.err, "operator 4 (Blob) cannot run");
    const Outcome unchecked = batch({"bisect", file("custom.coco")});
    QCOMPARE(unchecked.status, 3);
    VERIFY_CONTAINS(unchecked.out, "not judged: ");
  }

  void badUsageIsExplainedAlsoInJson() {
    const std::vector<std::pair<QStringList, const char*>> cases{
        {{unoptimised_}, "one of: bisect, check"},
        {{"run", unoptimised_, "--fast"}, "--fast; passlens --batch run --help"},
        {{"bisect", unoptimised_, "--rtol", "nan"}, "no number from 0 up"},
        {{"dump", unoptimised_, "--after", "optimize"}, "a pipeline, not a pass"},
        {{"run", unoptimised_, "--load-pass", file("absent.so")}, "absent.so"}};
    for (const auto& [arguments, message] : cases) {
      const Outcome outcome = batch(arguments + QStringList{"--json"});
      QCOMPARE(outcome.status, 2);
      VERIFY_CONTAINS(outcome.json()["error"], message);
    }
    VERIFY_CONTAINS(batch({"run", "--json", "--help"}).out, "--repeat");
  }

  void anOptionThatHadNoEffectGetsANotice() {
    const Outcome outcome =
        batch({"run", unoptimised_, "--gpu", "0", "--assign", "99=reference", "--labels", write("one.txt", "cat")});
    QCOMPARE(outcome.status, 0);
    VERIFY_CONTAINS(outcome.err, "nothing ran on vulkan");
    VERIFY_CONTAINS(outcome.err, "has 1 label,");
    VERIFY_CONTAINS(outcome.err, "--assign");
  }

  void float16WithoutVulkanIsRefused() {
    const Outcome outcome = batch({"compare", unoptimised_, "--float16", "--against", "reference"});
    QCOMPARE(outcome.status, 2);
    VERIFY_CONTAINS(outcome.err, "--float16 needs --backend vulkan");
  }

  void noOutputTakesTheModelsPlace() {
    const Bytes content = readFile(unoptimised_.toStdString());
    const QString model = write("model.bin", content.text());
    for (const QStringList& arguments : {QStringList{"dump", model, "-o", model},
                                         {"dump", model, "-o", file("other.tflite")},
                                         {"emit", model, "-o", file("model")},
                                         {"run", model, "--trace", model}}) {
      QCOMPARE(batch(arguments).status, 2);
    }
    QCOMPARE(QProcess::execute(test::programPath("passlens").c_str(), {"--screenshot", model}), 2);
    QCOMPARE(readFile(path("model.bin")), content);
  }

  void withoutAVulkanDriverOnlyVulkanIsRefused() {
    const QStringList noDriver{"VK_ICD_FILENAMES=" + file("absent.json")};
    QCOMPARE(batch({"run", unoptimised_}, noDriver).status, 0);
    const Outcome outcome = batch({"run", unoptimised_, "--backend", "vulkan"}, noDriver);
    QCOMPARE(outcome.status, 3);
    VERIFY_CONTAINS(outcome.err, "Vulkan");
  }

  void passesVerifiesPrintsAndSaves() {
    const Outcome outcome = batch({"passes", unoptimised_, "--verify", "--print-diff", "-o", file("saved.circle")});
    QVERIFY2(outcome.status == 0, outcome.err.c_str());
    VERIFY_CONTAINS(outcome.out, "# fuse-padding@1: ");
    const auto operators = [](const QString& model) {
      return batch({"info", model, "--json"}).json()["subgraphs"][0]["operators"].get<int>();
    };
    QVERIFY(operators(file("saved.circle")) < operators(unoptimised_) * 2 / 3);
  }

  void passesCanBeSwitchedOffAndBrokenInto() {
    const auto rewrites = [&](const QStringList& more) {
      return batch(QStringList{"passes", unoptimised_, "--pipeline", "fuse-padding", "--json"} + more).json()["passes"];
    };
    QCOMPARE(rewrites({})[0]["rewrites"], 2);
    QCOMPARE(rewrites({"--disable", "fuse-padding@2"})[0]["rewrites"], 1);
    QCOMPARE(rewrites({"--disable", "fuse-padding"}), Json::array());
    QCOMPARE(
        batch({"passes", unoptimised_, "--pipeline", "remove-dead,fuse-padding", "--break", "operator:Pad", "--json"})
            .json()["break"]["at"],
        "fuse-padding@1");
  }

  void graphWritesEveryViewInEveryFormat() {
    for (const auto& [view, name, start] : {std::tuple{"op", "g.svg", "<"},
                                            {"object", "g.png", "\x89PNG"},
                                            {"bag", "g.pdf", "%PDF"},
                                            {"lowering", "g.dot", "digraph"}}) {
      const Outcome outcome = batch({"graph", unoptimised_, "--view", view, "-o", file(name)});
      QCOMPARE(outcome.status, 0);
      QVERIFY2(outcome.err.find("XDG") == std::string::npos, outcome.err.c_str());
      QVERIFY(readFile(path(name)).text().starts_with(start));
    }
  }

  void aGraphTooLargeForAPngIsRefused() {
    QString text = "module { input %v0: f32[1] ";
    for (int link = 0; link < 5000; ++link) text += QString("%v%2: f32[1] = Abs(%v%1) ").arg(link).arg(link + 1);
    const Outcome outcome =
        batch({"graph", write("long.coco", text.toStdString() + "output %v5000 }"), "-o", file("long.png")});
    QCOMPARE(outcome.status, 3);
    VERIFY_CONTAINS(outcome.err, "write SVG");
  }

  void emitWritesTheBlobThatItsMapDescribes() {
    QCOMPARE(batch({"emit", unoptimised_, "-o", file("net")}).status, 0);
    const Json map = Json::parse(readFile(path("net.json")).text());
    const Bytes blob = readFile(path("net.bin"));
    QCOMPARE(map["blob_bytes"], blob.size());
    const Json& input = map["subgraphs"][0]["inputs"][0];
    QCOMPARE(input["name"], blob.text().data() + input["name_offset"].get<std::size_t>());
    QCOMPARE(map["subgraphs"][0]["arenas"][0]["backend"], "cpu");
  }

  void emitWritesCppOrListsWhatItCannot() {
    const Json report = batch({"emit", unoptimised_, "--cpp", file("code"), "--name", "net", "--json"}).json();
    VERIFY_CONTAINS(std::string(readFile(path("code/net.h")).text()), "kArenaBytes = " + report["arena_bytes"].dump());

    const QString sign = write("sign.coco", "module { input %x: f32[2] %y: f32[2] = Sign(%x) output %y }");
    const Outcome refused = batch({"emit", sign, "--cpp", file("none"), "--json"});
    QCOMPARE(refused.status, 3);
    VERIFY_CONTAINS(refused.json()["unsupported"][0]["what"].get<std::string>(), "Sign");
    QVERIFY(!exists(path("none")));
  }

  void bisectNamesTheWrongPluginsExactRewrite() {
    const QString model = write("arithmetic.coco", R"(module {
      input %x: f32[8] input %y: f32[8]
      %a: f32[8] = Add(%x, %y) %zero: f32[8] = Sub(%a, %a) %m: f32[8] = Mul(%a, %a)
      %wrong: f32[8] = Sub(%m, %x) %also: f32[8] = Sub(%wrong, %zero) output %also })");
    const QStringList load{"--load-pass", plugin("WrongPlugin.so"), "--load-pass", plugin("MulToSquare.so"), "--json"};
    const Outcome wrong = batch(QStringList{"bisect", model, "--pipeline", "commute,mul-to-square"} + load);
    QVERIFY2(wrong.status == 1, wrong.err.c_str());
    QCOMPARE(wrong.json()["culprit"]["pass"], "commute");
    QCOMPARE(wrong.json()["culprit"]["rewrite"], 4);
    VERIFY_CONTAINS(wrong.json()["culprit"]["tensor"].get<std::string>(), "\"wrong\"");

    const Outcome right = batch(QStringList{"bisect", model, "--pipeline", "mul-to-square,default"} + load);
    QCOMPARE(right.status, 0);
    QVERIFY(right.json().at("culprit").is_null());
    QCOMPARE(batch(QStringList{"passes", model, "--pipeline", "mul-to-square"} + load).json()["passes"][0]["rewrites"],
             1);
  }

  void bisectNamesALossyPass() {
    const Outcome outcome = batch({"bisect", sample("shapes_float.tflite"), "--pipeline", "optimize,quantize-weights",
                                   "--rtol", "1e-4", "--json"});
    QCOMPARE(outcome.json()["culprit"]["pass"], "quantize-weights");
  }

  void passesTakesArgumentsAndAFolderOfSamples() {
    QStringList command{"passes", sample("shapes_float.tflite"), "--pipeline",
                        "remove-dead, quantize-weights(min_elements=9)"};
    QVERIFY(batch(command).out.find("quantize-weights(min_elements=9)") != std::string::npos);
    QCOMPARE(batch(command + QStringList{"--json"}).json()["passes"][1]["arguments"], "(min_elements=9)");

    std::filesystem::create_directory(path("samples"));
    command = {"passes", unoptimised_, "--pipeline", "remove-dead", "--verify", "--input-dir", file("samples")};
    QVERIFY(batch(command).err.find("holds no picture") != std::string::npos);
    for (const char* name : {"samples/a.png", "samples/b.PNG"}) QFile::copy(sample("shapes_input.png"), file(name));
    const Outcome outcome = batch(command + QStringList{"--json"});
    QCOMPARE(outcome.status, 0);
    QCOMPARE(outcome.json()["coverage"]["given_inputs"], 2);
  }

  void valueChecksCoverEverySetOfAFolder() {
    const QString model = write("rounded.coco", R"(coco 1 module {
      input %x: f32[1,64]  object %w: kernel f32[16,64] = [1, 0.3337, ...]
      %y: f32[1,16] = FullyConnected(%x, %w)
      output %y })");
    std::filesystem::create_directory(path("sets"));
    // Only the second input meets the weight that rounding changes.
    const auto oneAt = [](std::size_t position) {
      std::vector<float> values(64);
      values[position] = 1;
      return writeNpy(makeTensor<float>(ElementType::Float32, {1, 64}, values));
    };
    write("sets/a.npy", oneAt(0));
    const QStringList options{model, "--pipeline", "quantize-weights(min_elements=1)", "--input-dir", file("sets")};
    QCOMPARE(batch(QStringList{"bisect"} + options).status, 0);
    write("sets/b.npy", oneAt(1));
    for (const QStringList& command : {QStringList{"bisect"}, QStringList{"passes", "--verify"}}) {
      const Outcome outcome = batch(command + options + QStringList{"--json"});
      QCOMPARE(outcome.status, 1);
      QVERIFY(outcome.json()["reason"].get<std::string>().find("b.npy") != std::string::npos);
    }
  }
};

QTEST_APPLESS_MAIN(BatchTest)
#include "BatchTest.moc"
