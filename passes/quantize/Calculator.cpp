#include "passes/quantize/Calculator.h"

#include <atomic>
#include <future>
#include <utility>

#include "passes/graph/Builder.h"
#include "runtime/Evaluate.h"

namespace passlens::passes::quantize {
namespace {

/// It does not own the values.
Tensor borrowedTensor(const MatrixView& matrix) {
  const std::shared_ptr<const std::byte> first(std::shared_ptr<void>(),
                                               reinterpret_cast<const std::byte*>(matrix.data()));
  return {{ElementType::Float32, {matrix.rows(), matrix.cols()}}, {first, matrix.size() * sizeof(float)}};
}

}  // namespace

Calculator::Calculator(std::stop_token stop)
    : backend_(runtime::makeBackend(runtime::defaultBackend())), stop_(std::move(stop)) {}

std::vector<Tensor> Calculator::run(const OpCall& call) { return runtime::evaluate(call, *backend_, stop_); }

Tensor Calculator::run(OpKind kind, const std::vector<Tensor>& operands, std::initializer_list<Attribute> attributes) {
  OpCall call{kind, operationOf(kind, {}, attributes).attributes};
  for (const Tensor& operand : operands) call.inputs.push_back(TensorRef::constantOf(operand));
  call.outputs = {TensorRef{{}, true}};
  return run(call).front();
}

Tensor Calculator::product(const MatrixView& left, const MatrixView& right) {
  return run(OpKind::BatchMatMul, {borrowedTensor(left), borrowedTensor(right)});
}

Tensor Calculator::gram(const MatrixView& rows) {
  return run(OpKind::BatchMatMul, {borrowedTensor(rows), borrowedTensor(rows)}, {{"adj_x", true}});
}

void inParallel(std::size_t count, int threads, const std::function<void(std::size_t index)>& task) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) task(index);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t thread = 1; thread < std::min<std::size_t>(threads, count); ++thread)
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace passlens::passes::quantize
