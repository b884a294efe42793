// A language model of one layer, with the interface that litert-torch exports.
#pragma once

#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

namespace passlens::test {

struct TinyLanguageModel {
  static constexpr int kVocabulary = 16;
  static constexpr int kWidth = 8;

  std::vector<int> prefills{4, 8};
  int context = 1024;
  int spoiltPosition = -1;  ///< The embedding of this position, below 16, is wrong.

  std::string text() const {
    const auto signature = [](const std::string& key, std::size_t module, const char* logits) {
      return fmt::format(
          "signature \"{}\" module {} (\"tokens\" in0, \"input_pos\" in1, \"mask\" in2, \"kv_cache_k_0\" in3, "
          "\"kv_cache_v_0\" in4) -> (\"kv_cache_k_0\" out0, \"kv_cache_v_0\" out1{})\n",
          key, module, logits);
    };
    std::string head = "coco 1\n" + signature("decode", 0, ", \"logits\" out2");
    std::string modules = moduleText(1, true);
    for (std::size_t i = 0; i < prefills.size(); ++i) {
      head += signature(fmt::format("prefill_{}", prefills[i]), i + 1, "");
      modules += moduleText(prefills[i], false);
    }
    return head + modules;
  }

private:
  static std::string weightsText(int count, unsigned seed, int spoilt = -1) {
    std::mt19937 random(seed);
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(random() % 201) / 100 - 1;
    if (spoilt >= 0) values[spoilt] += 1;
    return fmt::format("{:.2f}", fmt::join(values, ", "));
  }

  std::string moduleText(int length, bool attends) const {
    const char* const kCaches =
        "module {{ input %tokens: i32[1,{0}] input %at: i32[{0}] input %mask: f32[1,1,{0},{1}]\n"
        "input %keys: f32[1,1,{1},8] input %values: f32[1,1,{1},8]\n"
        "object %words: f32[16,8] = [{2}] object %places: f32[{1},8] = [{3}, ...]\n"
        "object %wk: f32[8,8] = [{4}] object %wv: f32[8,8] = [{5}] object %shape: i32[4] = [1, 1, {0}, 8]\n"
        "object %zero: i32[1] = [0] object %one: i32[1] = [1]\n"
        "%word: f32[1,{0},8] = Gather(%words, %tokens) %place: f32[{0},8] = Gather(%places, %at)\n"
        "%sum: f32[1,{0},8] = Add(%word, %place) %x: f32[1,1,{0},8] = Reshape(%sum, %shape)\n"
        "%k: f32[1,1,{0},8] = FullyConnected{{keep_num_dims=true}}(%x, %wk, _)\n"
        "%v: f32[1,1,{0},8] = FullyConnected{{keep_num_dims=true}}(%x, %wv, _)\n"
        "%first: i32[1] = Slice(%at, %zero, %one) %start: i32[4] = Concatenation(%zero, %zero, %first, %zero)\n"
        "%newKeys: f32[1,1,{1},8] = DynamicUpdateSlice(%keys, %k, %start)\n"
        "%newValues: f32[1,1,{1},8] = DynamicUpdateSlice(%values, %v, %start)\n";
    const char* const kAttention =
        "object %wq: f32[64,8] = [{1}] object %wo: f32[16,64] = [{2}] object %heads: i32[4] = [1, 1, 8, 8]\n"
        "%flat: f32[1,64] = FullyConnected(%x, %wq, _) %q: f32[1,1,8,8] = Reshape(%flat, %heads)\n"
        "%scores: f32[1,1,8,{0}] = BatchMatMul{{adj_y=true}}(%q, %newKeys)\n"
        "%masked: f32[1,1,8,{0}] = Add(%scores, %mask) %weights: f32[1,1,8,{0}] = Softmax{{beta=1.0}}(%masked)\n"
        "%mixed: f32[1,1,8,8] = BatchMatMul(%weights, %newValues) %logits: f32[1,16] = FullyConnected(%mixed, %wo, _)\n"
        "output %newKeys output %newValues output %logits }}\n";
    return fmt::format(fmt::runtime(kCaches), length, context, weightsText(128, 1),
                       weightsText(128, 2, spoiltPosition * kWidth), weightsText(64, 3), weightsText(64, 4)) +
           (attends ? fmt::format(fmt::runtime(kAttention), context, weightsText(512, 5), weightsText(1024, 6))
                    : "output %newKeys output %newValues }\n");
  }
};

}  // namespace passlens::test
