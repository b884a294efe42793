#pragma once

#include <string>

#include <fmt/core.h>

namespace passlens::test {

/// The text form of a small decoder, with names as litert-torch writes them: merged with those of neighbours, or
/// missing. Each layer has 16 operators and 52 parameters, and a cache that it takes in and gives out.
inline std::string torchDecoderText(int layers) {
  std::string text = "module {\ninput %x0 \"tokens\": f32[2,4]\nobject %axis: i32[1] = [1]\n";
  for (int layer = 0; layer < layers; ++layer) {
    const std::string scope = fmt::format("__main__.W/m.Net_model/m.DecoderLayer_{}", layer);
    text += fmt::format(R"(
      input %cache{0} "kv_cache_k_{0}": f32[2,4]
      object %gain{0}: f32[4] = [1, 2, ...]
      object %wq{0} "arith.constant{0}": f32[4,4] = [0.{0}1, 0.2, 0.3, ...]
      object %wk{0}: f32[4,4] = [0.{0}2, 0.1, -0.4, ...]
      object %wv{0}: f32[4,4] = [0.{0}3, -0.2, 0.5, ...]
      %square{0} "{2};;{5};": f32[2,4] = Mul(%x{0}, %x{0})
      %mean{0} "{2};1": f32[2,1] = Mean{{keep_dims=true}}(%square{0}, %axis)
      %scale{0} "{2};2": f32[2,1] = Rsqrt(%mean{0})
      %scaled{0} "{2};3": f32[2,4] = Mul(%x{0}, %scale{0})
      %norm{0} "{2};4": f32[2,4] = Mul(%scaled{0}, %gain{0})
      %q{0} "{3};;{3}/torch.nn.Linear_query;": f32[2,4] = FullyConnected(%norm{0}, %wq{0})
      %k{0} "{3};;{3}/torch.nn.Linear_query;;{3}/torch.nn.Linear_key;": f32[2,4] = FullyConnected(%norm{0}, %wk{0})
      %v{0} "{2};;{3}/torch.nn.Linear_value;;{3}/torch.nn.Linear_query;": f32[2,4] = FullyConnected(%norm{0}, %wv{0})
      %keys{0} "kv_cache_k_{0}_output": f32[2,4] = Add(%cache{0}, %k{0})
      %scores{0} "{3};1": f32[2,2] = BatchMatMul{{adj_y=true}}(%q{0}, %keys{0})
      %shares{0} "{3};2": f32[2,2] = Softmax{{beta=1.0}}(%scores{0})
      %mixed{0} "{3};3": f32[2,4] = BatchMatMul(%shares{0}, %v{0})
      %sum{0} "{4};": f32[2,4] = Add(%x{0}, %mixed{0})
      %gate{0} "{4};1": f32[2,4] = Logistic(%sum{0})
      %gated{0} "{4};2": f32[2,4] = Mul(%sum{0}, %gate{0})
      %x{1} "{4};3": f32[2,4] = Add(%sum{0}, %gated{0})
      output %keys{0})",
                        layer, layer + 1, scope + "/m.RMSNorm_norm", scope + "/m.Attention_attention", scope,
                        "__main__.W/m.Net_model/m.DecoderLayer_0/m.RMSNorm_norm");
  }
  return text + fmt::format("\n%y \"logits\": f32[2,4] = Tanh(%x{})\noutput %y\n}}\n", layers);
}

}  // namespace passlens::test
