#include "core/formats/ExportVersions.h"

#include <algorithm>

#include "core/ops/OperatorTable.h"
#include "core/support/Parsing.h"

namespace passlens {
namespace {

// Each row names operators, then after the colon what came in which version. Terms that are joined by + must all hold:
//   i8, 1:i8, out:i8   the type of input 0, of another input, or of the result
//   rank>4             of any input
//   .name              the attribute is set, or is not its neutral value
//   anything else      see holdsFeature()
constexpr auto kVersions = std::to_array<std::string_view>({
    "Conv2D : hybrid=2 i8=3 i16=4 hybrid+per-channel=5 grouped=6 i8+1:i4=7 i16+.quantized_bias_type=8",
    "DepthwiseConv2D : dilated=2 i8=3 hybrid=4 i16=5 hybrid+per-channel=6 i8+1:i4=7",
    "FullyConnected : .weights_format=2 hybrid=3 i8=4 .keep_num_dims=5 two-inputs=6 i16=7 sparse=8 "
    "hybrid+.asymmetric_quantize_inputs=9 i8+1:i4=10 i16+.quantized_bias_type=11 hybrid+per-channel=12 i16+1:i4=13",
    "TransposeConv : 1:i8=2 bias=3 clamps=4 2:i16+.quantized_bias_type=5",
    "BatchMatMul : i8=2 i16=3 hybrid+.asymmetric_quantize_inputs=4",
    "Add : i8=2 i16+general-scale=3 i64=4 i16+plain=5",
    "Sub : i8=2 broadcasts+rank>4=3 i64=4 i16+general-scale=5",
    "Mul : i8=2 enlarges=3 i16=4 i64=5 c64=6 i16+plain=7 u32=7",
    "Div : broadcasts+rank>4=2",
    "Maximum Minimum : i8=2 broadcasts+rank>4=3 i16=4",
    "FloorDiv : f32=2 i8=3 i16=3",
    "FloorMod Exp Log ReduceProd : i8=2 i16=2",
    "Abs : i8=2 u8=2 i16=3 i16+plain=4 i32=5",
    "ReLU : i8=2 u8=2 i16=3",
    "GELU : i8=2 u8=2",
    "LeakyReLU : i16=2",
    "Sign : i32=2",
    "AvgPool2D MaxPool2D Softmax Mean MirrorPad ReduceMax ReduceMin ReLU6 Rsqrt Tanh Logistic Less GreaterEqual TopKV2 "
    ": i8=2 i16=3",
    "SpaceToDepth DepthToSpace SplitV Sum LogSoftmax Greater LessEqual SquaredDifference L2Normalization : i8=2",
    "Equal NotEqual : i8=2 string=3",
    "ArgMax ArgMin : i8=2 bool=3",
    "Concatenation Pack : i8=2 i16=3 u32=4",
    "Unpack : i8=2 u8=2 bool=3 i16=4",
    "Split : 1:i8=2 1:i32=3 1:i16=4",
    "Pad PadV2 : i8=2 i16=3 rank>4=4",
    "Transpose : i8=2 bool=3 rank>4=4 i16=5 rank>5=6",
    "Slice : i8=2 string=3 i16=4 rank>4=5 u32=6",
    "StridedSlice : i8=2 bool=3 rank>4=4 string=5 .ellipsis_mask=6 .new_axis_mask=6 u32=7 .offset=8",
    "Gather : i8=2 bool=3 i16=4 .batch_dims=5 1:i16=6 i4=7",
    "GatherND : string=2 i16=3 1:i16=4 bool=5",
    "SpaceToBatchND BatchToSpaceND : i8=2 rank=3=3 i16=4",
    "ResizeBilinear : i8=2 .half_pixel_centers=3 i16=4",
    "ResizeNearestNeighbor : i8=2 .half_pixel_centers=3 .align_corners=3 i16=4",
    "ReverseV2 : bool=2 i8=3",
    "Tile : string=2 i8=3",
    "Squeeze : string=2",
    "BroadcastTo : always=2 i8=3 i16=3",
    "Fill : 1:bool=2 1:string=2 1:i8=3 1:i16=3 1:f16=4",
    "Range : i64=2",
    "Select : rank>4=3",
    "Where : f32=2 i8=2 u8=2 i32=2 u32=2 i64=2",
    "SparseToDense : 2:i64=2 2:i8=3 2:u8=3",
    "DynamicUpdateSlice : 2:i64=2",
    "FakeQuant : .narrow_range=2",
    "Quantize : out:i16=2 per-channel=3",
    "Dequantize : i8=2 i16=3 f16=3 i8+per-channel=5 i4=6",
    "Cast : u32=2 out:u32=2 i8=3 out:i8=3 u16=4 out:u16=4 f16=5 out:f16=5 f64=5 out:f64=5 i4=6",
    "SVDF : hybrid=2 i8=3 hybrid+.asymmetric_quantize_inputs=4",
    "RNN UnidirectionalSequenceRNN BidirectionalSequenceRNN : hybrid=2 hybrid+.asymmetric_quantize_inputs=3",
    "UnidirectionalSequenceLSTM BidirectionalSequenceLSTM : f32+2:i8=2 f32+2:i8+.asymmetric_quantize_inputs=3 "
    ".diagonal_recurrent_tensors=4",
    "LSTM : .kernel_type=2 f32+2:i8=3 f32+2:i8+.asymmetric_quantize_inputs=4",
});

struct Rule {
  std::vector<std::string_view> terms;
  int version;
};

const std::vector<Rule>& rulesOf(OpKind kind) {
  static const std::vector<std::vector<Rule>> kRules = [] {
    std::vector<std::vector<Rule>> rules(allOperators().size());
    for (const std::string_view row : kVersions) {
      const std::size_t colon = row.find(" : ");
      for (const std::string_view word : split(row.substr(colon + 2), " ")) {
        const std::size_t equals = word.rfind('=');
        const Rule rule{split(word.substr(0, equals), "+"), wholeNumber<int>(word.substr(equals + 1)).value()};
        for (const std::string_view name : split(row.substr(0, colon), " "))
          rules[static_cast<std::size_t>(opKindNamed(name).value())].push_back(rule);
      }
    }
    return rules;
  }();
  return kRules[static_cast<std::size_t>(kind)];
}

bool isSet(const Attributes& attributes, std::string_view name) {
  constexpr std::array<std::string_view, 4> kNeutral{"", "DEFAULT", "FLOAT32", "FULL"};
  return attributes.flag(name) || std::ranges::count(kNeutral, attributes.text(name)) == 0;
}

bool holdsFeature(const OpCall& call, std::string_view feature) {
  const TensorRef& x = call.input(0);
  const TensorRef& weights = call.input(1);
  const Attributes& attributes = call.attributes;
  if (feature == "hybrid") return x.type == ElementType::Float32 && weights.type == ElementType::Int8;
  if (feature == "per-channel") return x.isPerChannel() || weights.isPerChannel() || call.output().isPerChannel();
  if (feature == "grouped") return x.rank() == 4 && weights.rank() == 4 && x.shape[3] > weights.shape[3];
  if (feature == "dilated")
    return attributes.integer("dilation_h_factor") > 1 || attributes.integer("dilation_w_factor") > 1;
  if (feature == "two-inputs") return call.inputs.size() == 2;
  if (feature == "sparse") return weights.sparsity != nullptr;
  if (feature == "bias") return call.input(3).present;
  if (feature == "clamps") return call.activation != Activation::None;
  if (feature == "plain") return !x.isQuantized();
  if (feature == "general-scale") return !attributes.flag("pot_scale_int16");
  if (feature == "broadcasts") return x.shape != weights.shape;
  if (feature == "enlarges") return call.output().scale() > 0 && x.scale() * weights.scale() >= call.output().scale();
  if (feature == "rank=3") return x.rank() == 3;
  return feature == "always";
}

bool holds(const OpCall& call, std::string_view term) {
  if (term.starts_with('.')) return isSet(call.attributes, term.substr(1));
  if (term.starts_with("rank>"))
    return std::ranges::any_of(call.inputs, [&](const TensorRef& input) { return input.rank() > term.back() - '0'; });
  const std::size_t colon = term.find(':');
  const std::optional<ElementType> type = elementTypeNamed(term.substr(colon + 1));
  if (!type) return holdsFeature(call, term);
  const TensorRef& tensor = term.starts_with("out:") ? call.output() : call.input(colon == 1 ? term[0] - '0' : 0);
  return tensor && tensor.type == *type;
}

}  // namespace

int requiredVersion(const OpCall& call) {
  int version = 1;
  for (const Rule& rule : rulesOf(call.kind)) {
    if (std::ranges::all_of(rule.terms, [&](std::string_view term) { return holds(call, term); }))
      version = std::max(version, rule.version);
  }
  return version;
}

}  // namespace passlens
