#include <QTest>
#include <random>

#include <fmt/core.h>

#include "core/ir/Queries.h"
#include "core/ir/ShortNames.h"
#include "core/support/Text.h"
#include "tests/support/Models.h"

using namespace passlens;

namespace {

const std::string kLayer = "__main__.W/m.Net_model/m.Encoder_encoder/m.NetLayer_3";
const std::string kAttention = kLayer + "/m.Attention_attention/m.SelfAttention_self";
const std::string kNorm = kLayer + "/torch.nn.LayerNorm_norm;";

std::string projection(const std::string& name) { return kAttention + "/torch.nn.Linear_" + name + ';'; }

/// Three products of one input, whose results have these names.
Model projections(const std::array<std::string, 3>& names) {
  std::string text = "input %x: f32[1,2]\n";
  for (int index = 0; const std::string& name : names) {
    text += fmt::format("object %w{0} \"arith.constant{0}\": f32[1,2] = [1, 2]\nobject %b{0}: f32[1] = [0]\n", index);
    text += fmt::format("%y{0} {1}: f32[1,1] = BiasAdd(FullyConnected(%x, %w{0}), %b{0})\noutput %y{0}\n", index++,
                        quote(name));
  }
  return test::parse(text);
}

}  // namespace

class ShortNamesTest : public QObject {
  Q_OBJECT

private slots:
  void aNameBecomesItsAuthorsPath() {
    const std::string path = "encoder.layer.3.attention";
    const std::vector<std::pair<std::string, std::string>> cases{
        {projection("query"), path + ".query"},
        {kAttention + ";12", path + ":12"},
        {kAttention + ";_quantized", path + "_quantized"},
        {kAttention + ";;XlaCallModule", path},
        {kNorm + ';' + projection("value") + ';' + projection("query"), path + ".value"},
        {kAttention + ";;" + projection("query") + ';' + projection("key") + '1', path + ".key:1"},
        {"t.ResNet/t.Sequential_layer1/t.BasicBlock_0/t.ReLU_act;;t.ResNet/t.Sequential_layer1/t.BasicBlock_0/"
         "t.Conv2d_conv_dw;",
         "layer1.0.conv_dw"},
        {"a.Net/a._FeedForward_ffn1;", "ffn1"},
        {"__main__.W;2", "W:2"},
        {"net/conv/Relu6;net/bn/add;net/conv/Conv2D", "net/conv/Relu6"},
        {"mobilenetv2_1.00_224/tf.math.add/Add;x/y", "mobilenetv2_1.00_224/tf.math.add/Add"},
        {"arith.constant7", "arith.constant7"},
        {"a/b;c", "a/b;c"},
        {"a\nb", "a\\nb"},
        {";", ";"},
        {"", ""}};
    for (const auto& [name, expected] : cases) QCOMPARE(shortName(name).c_str(), expected.c_str());
  }

  void projectionsOfOneValueAreToldApart() {
    // The order of the parts says nothing here, so only the other two projections show which name is borrowed.
    const Model model = projections({projection("query"), projection("query") + ';' + projection("key"),
                                     projection("value") + ';' + projection("query")});
    const Module& module = model.modules()[0];
    for (std::size_t index = 0; const std::string own : {"query", "key", "value"}) {
      const InstrId instr = module.program()[index++];
      const std::string path = "encoder.layer.3.attention." + own;
      QCOMPARE(shortName(module, instr), path);
      QCOMPARE(shortName(module, objectsWritten(module, instr)[0]), path);
      QCOMPARE(shortName(module, objectsRead(module, instr)[1]), path + ".weight");
      QCOMPARE(shortName(module, objectsRead(module, instr)[2]), path + ".bias");
    }
  }

  void anyNameGivesAShortPrintableOne() {
    const std::array<std::string, 12> pieces{";", "/",    ".",         "_",     "a",  "B",
                                             "3", "\xff", "m.Linear_", "model", "\n", "m.N"};
    std::mt19937 random(1);
    for (int round = 0; round < 5000; ++round) {
      std::string name;
      for (int piece = round == 0 ? 100'000 : round % 24; piece > 0; --piece) name += pieces[random() % pieces.size()];
      const std::string text = shortName(name);
      QCOMPARE(printable(text), text);
      QCOMPARE(text.empty(), name.empty());
      QVERIFY(text.size() < 10'000);
    }
  }
};

QTEST_APPLESS_MAIN(ShortNamesTest)
#include "ShortNamesTest.moc"
