// Arithmetic on float tensors: Eigen's for what is cheap, and the default back end's kernels for what is not.
#pragma once

#include <stop_token>

#include <Eigen/Core>

#include "core/ops/OpCall.h"
#include "runtime/Backend.h"

namespace passlens::passes::quantize {

using Matrix = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using MatrixView = Eigen::Map<const Matrix>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
using Column = Eigen::ArrayXf;

inline MatrixView viewOf(const Matrix& matrix) { return {matrix.data(), matrix.rows(), matrix.cols()}; }
/// The elements of a float32 tensor as rows of that length.
inline MatrixView rowsOf(const Tensor& tensor, std::int64_t length) {
  return {tensor.as<float>().data(), tensor.count() / length, length};
}
inline Eigen::Map<const Row> elementsOf(const Tensor& tensor) { return {tensor.as<float>().data(), tensor.count()}; }

/// A float32 tensor that is still being written. It starts as zeros.
class DraftTensor {
public:
  explicit DraftTensor(Shape shape) : shape_(std::move(shape)), buffer_(elementCount(shape_) * sizeof(float)) {}

  Eigen::Map<Matrix> rows(std::int64_t length) {
    return {buffer_.as<float>().data(), elementCount(shape_) / length, length};
  }
  Eigen::Map<Row> elements() { return {buffer_.as<float>().data(), elementCount(shape_)}; }
  Tensor finish() && { return {{ElementType::Float32, std::move(shape_)}, std::move(buffer_).freeze()}; }

private:
  Shape shape_;
  Buffer buffer_;
};

/// A float32 tensor with the values of an Eigen expression, row by row.
template <class Values>
Tensor tensorOf(Shape shape, const Values& values) {
  DraftTensor draft(std::move(shape));
  draft.rows(values.cols()) = values;
  return std::move(draft).finish();
}

/// For one thread. Its results do not depend on how many others there are.
class Calculator {
public:
  explicit Calculator(std::stop_token stop);

  std::vector<Tensor> run(const OpCall& call);
  /// For an operator with one float32 result.
  Tensor run(OpKind kind, const std::vector<Tensor>& operands, std::initializer_list<Attribute> attributes = {});

  Tensor product(const MatrixView& left, const MatrixView& right);
  /// The transpose of the matrix, times the matrix.
  Tensor gram(const MatrixView& rows);

  const std::stop_token& stop() const { return stop_; }

private:
  std::unique_ptr<runtime::Backend> backend_;
  std::stop_token stop_;
};

/// Calls the task for each index below `count`, on up to so many threads, and throws what any of them throws.
void inParallel(std::size_t count, int threads, const std::function<void(std::size_t index)>& task);

}  // namespace passlens::passes::quantize
