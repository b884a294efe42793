#include "tests/support/RandomGraph.h"

#include <algorithm>
#include <map>
#include <random>

#include <fmt/core.h>

#include "core/support/Text.h"
#include "core/tensor/Shape.h"

namespace passlens::test {
namespace {

class GraphWriter {
public:
  explicit GraphWriter(std::uint64_t seed) : engine_(seed) {}

  std::string write(int operators) {
    const Value input{"%x", {1 + below(2), 3 + below(4), 3 + below(4), 2 + below(3)}};
    text_ = fmt::format("module {{\n  input %x: f32{}\n", shapeText(input.shape));
    values_.push_back(input);
    while (std::ssize(values_) <= operators) step(below(4) ? values_.back() : anyValue());
    text_ += fmt::format("  output {}\n", values_.back().label);
    for (std::int64_t extra = below(3); extra > 0; --extra) text_ += fmt::format("  output {}\n", anyValue().label);
    return text_ + "}\n";
  }

private:
  struct Value {
    std::string label;
    Shape shape;
  };

  std::int64_t below(std::size_t bound) { return static_cast<std::int64_t>(engine_() % bound); }
  Value anyValue() { return values_[below(values_.size())]; }
  std::string oneOf(std::initializer_list<const char*> words) { return words.begin()[below(words.size())]; }

  std::string weights(const Shape& shape) {
    std::string& label = constants_[shape];
    if (!label.empty() && below(2)) return label;
    label = fmt::format("%c{}", serial_++);
    text_ += fmt::format("  object {}: f32{} = [", label, shapeText(shape));
    for (int i = 0; i < 7; ++i) text_ += fmt::format("{}0.{}, ", oneOf({"", "-"}), 2 + below(7));
    text_ += "...]\n";
    return label;
  }

  std::string integers(const Shape& values, const Shape& shape = {}) {
    std::string label = fmt::format("%c{}", serial_++);
    text_ += fmt::format("  object {}: i32{} = {}\n", label,
                         shapeText(shape.empty() ? Shape{std::ssize(values)} : shape), shapeText(values));
    return label;
  }

  std::string number(const char* value) {
    std::string label = fmt::format("%c{}", serial_++);
    text_ += fmt::format("  object {}: f32[] = [{}]\n", label, value);
    return label;
  }

  Value emit(const Shape& shape, const std::string& op, const std::vector<std::string>& operands) {
    for (int copies = below(12) ? 1 : 2; copies > 0; --copies) {
      values_.push_back({fmt::format("%v{}", serial_++), shape});
      text_ += fmt::format("  {}: f32{} = {}({})\n", values_.back().label, shapeText(shape), op, join(operands, ", "));
    }
    return values_.back();
  }

  void convolve(Value x) {
    const bool padFirst = below(2);
    Shape shape = x.shape;
    if (padFirst) {
      const std::int64_t extra = below(2);
      shape[1] += extra;
      x = emit({shape[0], shape[1] + 2, shape[2] + 2, shape[3]}, "Pad",
               {x.label, integers({0, 0, 1 + extra, 1, 1, 1, 0, 0}, {4, 2})});
    }
    const bool depthwise = below(3) == 0;
    shape[3] = depthwise ? x.shape[3] * (x.shape[3] < 4 ? 1 + below(2) : 1) : 2 + below(3);
    const std::string op = fmt::format("{}{{padding={}, stride_h=1, stride_w=1{}}}",
                                       depthwise ? "DepthwiseConv2D" : "Conv2D", padFirst ? "VALID" : "SAME",
                                       depthwise ? fmt::format(", depth_multiplier={}", shape[3] / x.shape[3]) : "");
    const Shape filter = depthwise ? Shape{1, 3, 3, shape[3]} : Shape{shape[3], 3, 3, x.shape[3]};
    emit(shape, op, {x.label, weights(filter), below(3) ? weights({shape[3]}) : "_"});
  }

  void combine(const Value& x, bool concatenate) {
    std::vector<Value> twins;
    std::ranges::copy_if(values_, std::back_inserter(twins),
                         [&](const Value& other) { return other.shape == x.shape; });
    const std::vector<std::string> operands{x.label, twins[below(twins.size())].label};
    Shape shape = x.shape;
    const std::int64_t axis = below(4);
    if (concatenate) shape[axis] *= 2;
    emit(shape, concatenate ? fmt::format("Concatenation{{axis={}}}", axis) : oneOf({"Add", "Sub", "Maximum"}),
         operands);
  }

  void move(const Value& x) {
    Shape axes{0, 1, 2, 3};
    for (int i = 3; i > 0; --i) std::swap(axes[i], axes[below(i + 1)]);
    Shape shape(4);
    for (int i = 0; i < 4; ++i) shape[i] = x.shape[axes[i]];
    const bool transpose = below(2);
    const Value moved = emit(shape, transpose ? "Transpose" : "Reshape", {x.label, integers(transpose ? axes : shape)});
    if (below(2)) return;
    Shape inverse(4);
    for (int i = 0; i < 4; ++i) inverse[axes[i]] = i;
    const Value between = below(2) ? moved : emit(shape, "ReLU", {moved.label});
    emit(x.shape, transpose ? "Transpose" : "Reshape", {between.label, integers(transpose ? inverse : x.shape)});
  }

  void slice(const Value& x) {
    Shape begin(4);
    Shape size = x.shape;
    const std::int64_t axis = std::ranges::max_element(size) - size.begin();
    size[axis] = (size[axis] + 1) / 2;
    begin[axis] = below(x.shape[axis] - size[axis] + 1);
    emit(size, "Slice", {x.label, integers(begin), integers(size)});
  }

  /// What converters leave in place of one operator. Later steps may read the values in between.
  void spellOut(const Value& x) {
    const auto apply = [&](const std::string& op, std::vector<std::string> operands) {
      if ((op == "Add" || op == "Mul") && below(2)) std::swap(operands[0], operands[1]);
      return emit(x.shape, op, operands).label;
    };
    const auto mean = [&](const std::string& of, const Shape& axes) {
      Shape shape = x.shape;
      for (const std::int64_t axis : axes) shape[axis] = 1;
      return emit(shape, "Mean{keep_dims=true}", {of, integers(axes)});
    };
    const auto normalise = [&](const std::string& of, const Shape& axes) {
      const Value square = mean(apply("Square", {of}), axes);
      const Value padded = emit(square.shape, "Add", {square.label, number("0.1")});
      apply("Mul", {of, emit(square.shape, "Rsqrt", {padded.label}).label});
    };
    const std::string& in = x.label;
    const std::int64_t choice = below(7);
    if (choice == 0) {
      apply("Div", {apply("Mul", {in, apply("ReLU6", {apply("Add", {in, number("3")})})}), number("6")});
    } else if (choice == 1) {
      apply("Maximum", {apply("Minimum", {in, number("6")}), number("0")});
    } else if (choice == 2) {
      apply("Add", {apply("ReLU", {in}), apply("Mul", {apply("Minimum", {in, number("0")}), weights({x.shape[3]})})});
    } else if (choice == 3) {
      normalise(in, {3});
    } else if (choice == 4) {
      normalise(apply("Sub", {in, mean(in, {1, 2}).label}), {1, 2});
    } else if (choice == 5) {
      apply(oneOf({"Add", "Mul"}), {in, number(below(2) ? "0" : "1")});
    } else {
      apply(oneOf({"HardSwish", "Softmax{beta=1.0}"}), {in});
    }
  }

  void step(Value x) {  // NOLINT(performance-unnecessary-value-param): the list that it comes from grows.
    const std::int64_t choice = elementCount(x.shape) > 400 ? 0 : below(14);
    if (choice == 0) {
      slice(x);
    } else if (choice <= 2) {
      convolve(x);
    } else if (choice <= 5) {
      const std::string op = oneOf({"Mul", "Add", "Sub", "Div"});
      std::string constant = weights(below(4) ? Shape{x.shape[3]} : Shape{});
      if (op != "Div" && below(2)) std::swap(x.label, constant);
      emit(x.shape, op, {x.label, constant});
    } else if (choice <= 7) {
      emit(x.shape, oneOf({"ReLU", "ReLU6", "ReLUN1To1", "Tanh"}), {x.label});
    } else if (choice <= 9) {
      move(x);
    } else if (choice <= 11) {
      combine(x, choice == 10);
    } else {
      spellOut(x);
    }
  }

  std::mt19937_64 engine_;
  std::string text_;
  std::vector<Value> values_;
  std::map<Shape, std::string> constants_;
  int serial_ = 0;
};

}  // namespace

std::string randomGraph(std::uint64_t seed, int operators) { return GraphWriter(seed).write(operators); }

}  // namespace passlens::test
