// LiteRT and onert refuse a Conv2D or DepthwiseConv2D without a bias, so it gets one of zeros.
#include "passes/graph/Affine.h"

namespace passlens::passes {
namespace {

TensorSpec biasSpec(const Module& module, const Operation& convolution) {
  const Object& input = module[convolution.input(0)];
  TensorSpec spec{input.type, {outputChannels(module, convolution)}};
  if (isFloat(input.type)) return spec;
  const bool wide = input.type == ElementType::Int16 && convolution.attributes.text("quantized_bias_type") != "INT32";
  spec.type = wide ? ElementType::Int64 : ElementType::Int32;
  const Object& filter = module[convolution.input(1)];
  if (!filter.isQuantized()) return spec;
  Quantization quantization{filter.quantization->scales, Shape(filter.quantization->scales.size())};
  for (float& scale : quantization.scales) scale *= input.scale();
  spec.quantization = std::make_shared<Quantization>(std::move(quantization));
  return spec;
}

class AddMissingBiases final : public OperationPass {
public:
  AddMissingBiases()
      : OperationPass({"add-missing-biases", "Gives a convolution without a bias one of zeros, as runtimes require.",
                       Exactness::Exact},
                      {OpKind::Conv2D, OpKind::DepthwiseConv2D}) {}

  void callback(const Site<Instr>& site, const Operation& convolution) const override {
    if (convolution.input(2)) return;
    const Object& filter = site.module[convolution.input(1)];
    if (filter.rank() != 4 || outputChannels(site.module, convolution) == kDynamic)
      return site.decline("the number of channels is dynamic");
    const TensorSpec spec = biasSpec(site.module, convolution);
    Change change = site.begin("runtimes require a bias");
    Operation biased = convolution;
    biased.inputs.resize(3);
    biased.inputs[2] = change.addConstant({spec, Buffer(spec.count() * bytesOf(spec.type)).freeze()},
                                          filter.name + "/bias", ObjectKind::Tensor);
    change.setOperation(site.id, biased);
    change.commit();
  }
};

}  // namespace

const Pass& addMissingBiases() { return instanceOf<AddMissingBiases>(); }

}  // namespace passlens::passes
