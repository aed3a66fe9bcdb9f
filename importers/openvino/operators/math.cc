// Functions of each element, reductions and products.
#include "core/ops/elementwise.h"
#include "core/ops/formulas.h"
#include "core/ops/matrix.h"
#include "core/ops/quantized.h"
#include "core/ops/rearranging.h"
#include "core/ops/reduction.h"
#include "importers/openvino/operator.h"

namespace nnc::openvino {
namespace {

template <Fn kFunction>
Translation read_unary(Layer&) {
  return [](const Inputs& in) { return unary(kFunction, in[0]); };
}

template <Fn kFunction>
Translation read_rounding(Layer&) {
  return
      [](const Inputs& in) { return is_integer(in[0].dtype()) ? in[0] : unary(kFunction, in[0]); };
}

template <Expr (*kRecipe)(const Expr&)>
Translation read_recipe(Layer&) {
  return [](const Inputs& in) { return kRecipe(in[0]); };
}

Expr identity(const Expr& x) { return x; }
Expr hsigmoid(const Expr& x) { return unary(Fn::HardSigmoid, x, 1.0F / 6, 0.5F); }

Expr swish(const Inputs& in) { return unary(Fn::Swish, in[0], in[1] ? in.real(1, "beta") : 1); }
Expr hard_sigmoid(const Inputs& in) {
  return unary(Fn::HardSigmoid, in[0], in.real(1, "alpha"), in.real(2, "beta"));
}
Expr selu(const Inputs& in) { return ops::selu(in[0], in.real(1, "alpha"), in.real(2, "lambda")); }
Expr prelu(const Inputs& in) { return ops::channel_prelu(in[0], in[1]); }
Expr convert_like(const Inputs& in) { return ops::stated_cast(in[0], {in[1].dtype()}); }

Translation read_elu(Layer& layer) {
  const auto alpha = static_cast<float>(layer.real("alpha"));
  return [=](const Inputs& in) { return unary(Fn::Elu, in[0], alpha); };
}

Translation read_gelu(Layer& layer) {
  const Fn fn = layer.choice<Fn>("approximation_mode", {{"erf", Fn::Gelu}, {"tanh", Fn::GeluTanh}});
  return [=](const Inputs& in) { return unary(fn, in[0]); };
}

Translation read_round(Layer& layer) {
  const bool away =
      layer.choice<bool>("mode", {{"half_to_even", false}, {"half_away_from_zero", true}});
  return [=](const Inputs& in) {
    if (is_integer(in[0].dtype())) return in[0];
    return away ? ops::round_halves_away(in[0]) : unary(Fn::Round, in[0]);
  };
}

Translation read_clamp(Layer& layer) {
  const double low = layer.real("min"), high = layer.real("max");
  if (!(low <= high)) invalid("min is {}, but max is {}", low, high);
  return [=](const Inputs& in) { return ops::clamp_to(in[0], low, high); };
}

Translation read_is_inf(Layer& layer) {
  const bool negative = layer.flag("detect_negative", true);
  const bool positive = layer.flag("detect_positive", true);
  return [=](const Inputs& in) { return ops::is_infinite(in[0], negative, positive); };
}

Translation read_convert(Layer& layer) {
  return [to = layer.dtype("destination_type")](const Inputs& in) {
    return ops::stated_cast(in[0], {to});
  };
}

// Without broadcasting, all inputs have one shape.
Translation broadcasting(Layer& layer, const Translation& translation) {
  if (layer.choice<bool>("auto_broadcast", {{"numpy", true}, {"none", false}, {"explicit", false}}))
    return translation;
  return [=](const Inputs& in) {
    for (const Expr& x : in.all) ops::expect_shape(x, in[0].shape(), "an input");
    return translation.build(in);
  };
}

template <Expr (*kRecipe)(const Expr&, const Expr&)>
Translation read_pair(Layer& layer) {
  return broadcasting(layer, [](const Inputs& in) {
    if (in[0].dtype() != in[1].dtype())
      invalid("its inputs must have one element type, but are {} and {}", in[0].type(),
              in[1].type());
    return kRecipe(in[0], in[1]);
  });
}

template <Fn kFunction>
Expr apply(const Expr& a, const Expr& b) {
  return binary(kFunction, a, b);
}
template <Fn kFunction>
constexpr auto read_binary = read_pair<apply<kFunction>>;

Translation read_divide(Layer& layer) {
  return layer.flag("m_pythondiv", true) ? read_pair<ops::python_quotient>(layer)
                                         : read_binary<Fn::Div>(layer);
}

Translation read_select(Layer& layer) {
  return broadcasting(layer, [](const Inputs& in) { return select(in[0], in[1], in[2]); });
}

Translation read_fake_quantize(Layer& layer) {
  return broadcasting(layer, [levels = layer.integer("levels")](const Inputs& in) {
    return ops::fake_quantize(in[0], {in[1], in[2]}, {in[3], in[4]}, levels);
  });
}

template <ops::Reduction kFormula, bool kIsLogical = false>
Translation read_reduction(Layer& layer) {
  return [keep = layer.flag("keep_dims", false)](const Inputs& in) {
    if ((in[0].dtype() == DType::boolean) != kIsLogical) invalid("it cannot take {}", in[0].type());
    return ops::reduction(in[0], kFormula, in.integers(1, "the axes"), keep);
  };
}

Translation read_cumulative_sum(Layer& layer) {
  const bool exclusive = layer.flag("exclusive", false), backward = layer.flag("reverse", false);
  return [=](const Inputs& in) {
    return ops::cumulative(in[0], Fn::Sum, in[1] ? in.integer(1, "the axis") : 0, exclusive,
                           backward);
  };
}

template <Expr (*kRecipe)(const Expr&, std::int64_t)>
Translation read_softmax(Layer& layer) {
  return [axis = layer.integer("axis", 1)](const Inputs& in) { return kRecipe(in[0], axis); };
}

Translation read_top_k(Layer& layer) {
  const std::int64_t axis = layer.integer("axis");
  const bool largest = layer.choice<bool>("mode", {{"max", true}, {"min", false}});
  const bool by_index =
      layer.choice<bool>("sort", {{"value", false}, {"none", false}, {"index", true}});
  const DType dtype = index_type(layer, "index_element_type", DType::int32);
  layer.flag("stable", false);  // ours always is
  return [=](const Inputs& in) {
    const Exprs top =
        ops::top_elements(in[0], axis, ops::single_dim(in[1], "k"), largest, by_index);
    return Exprs{top[0], cast(top[1], dtype)};
  };
}

Translation read_matmul(Layer& layer) {
  const bool first = layer.flag("transpose_a", false), second = layer.flag("transpose_b", false);
  return [=](const Inputs& in) {
    const auto turned = [](const Expr& x, bool turn) {
      return turn && x.rank() > 1 ? move_axis(x, -1, -2) : x;
    };
    return matmul(turned(in[0], first), turned(in[1], second));
  };
}

Translation read_einsum(Layer& layer) {
  const std::string equation = layer.text("equation");
  ops::expect_count(layer.input_ports.size(), ops::einsum_operand_count(equation), "its inputs");
  return [=](const Inputs& in) { return ops::einsum(in.all, equation); };
}

constexpr Operator kMathOperators[] = {
    {"Abs", {1, 1}, read_unary<Fn::Abs>},
    {"Acos", {1, 1}, read_unary<Fn::Acos>},
    {"Acosh", {1, 1}, read_unary<Fn::Acosh>},
    {"Add", {2, 2}, read_binary<Fn::Sum>},
    {"Asin", {1, 1}, read_unary<Fn::Asin>},
    {"Asinh", {1, 1}, read_unary<Fn::Asinh>},
    {"Atan", {1, 1}, read_unary<Fn::Atan>},
    {"Atanh", {1, 1}, read_unary<Fn::Atanh>},
    {"BitwiseAnd", {2, 2}, read_pair<ops::bits_and>},
    {"BitwiseNot", {1, 1}, read_recipe<ops::bits_not>},
    {"BitwiseOr", {2, 2}, read_pair<ops::bits_or>},
    {"BitwiseXor", {2, 2}, read_pair<ops::bits_xor>},
    {"Ceiling", {1, 1}, read_rounding<Fn::Ceil>},
    {"Clamp", {1, 1}, read_clamp},
    {"Convert", {1, 1}, read_convert},
    {"ConvertLike", {2, 2}, plain<convert_like>},
    {"Cos", {1, 1}, read_unary<Fn::Cos>},
    {"Cosh", {1, 1}, read_unary<Fn::Cosh>},
    {"CumSum", {1, 2}, read_cumulative_sum},
    {"Divide", {2, 2}, read_divide},
    {"Einsum", {1, Operator::kAny}, read_einsum},
    {"Elu", {1, 1}, read_elu},
    {"Equal", {2, 2}, read_binary<Fn::Equal>},
    {"Erf", {1, 1}, read_unary<Fn::Erf>},
    {"Exp", {1, 1}, read_unary<Fn::Exp>},
    {"FakeQuantize", {5, 5}, read_fake_quantize, "computed in floats"},
    {"Floor", {1, 1}, read_rounding<Fn::Floor>},
    {"FloorMod", {2, 2}, read_pair<ops::floor_mod>},
    {"Gelu", {1, 1}, read_gelu},
    {"Greater", {2, 2}, read_pair<ops::greater>},
    {"GreaterEqual", {2, 2}, read_pair<ops::greater_or_equal>},
    {"HSigmoid", {1, 1}, read_recipe<hsigmoid>},
    {"HSwish", {1, 1}, read_unary<Fn::HardSwish>},
    {"HardSigmoid", {3, 3}, plain<hard_sigmoid>},
    {"Identity", {1, 1}, read_recipe<identity>},
    {"IsFinite", {1, 1}, read_recipe<ops::finite_mask>},
    {"IsInf", {1, 1}, read_is_inf},
    {"IsNaN", {1, 1}, read_recipe<ops::is_nan>},
    {"Less", {2, 2}, read_binary<Fn::Less>},
    {"LessEqual", {2, 2}, read_binary<Fn::LessOrEqual>},
    {"Log", {1, 1}, read_unary<Fn::Log>},
    {"LogSoftmax", {1, 1}, read_softmax<ops::log_softmax>},
    {"LogicalAnd", {2, 2}, read_pair<ops::logical_and>},
    {"LogicalNot", {1, 1}, read_unary<Fn::Not>},
    {"LogicalOr", {2, 2}, read_pair<ops::logical_or>},
    {"LogicalXor", {2, 2}, read_pair<ops::logical_xor>},
    {"MatMul", {2, 2}, read_matmul},
    {"Maximum", {2, 2}, read_binary<Fn::Max>},
    {"Minimum", {2, 2}, read_binary<Fn::Min>},
    {"Mish", {1, 1}, read_recipe<ops::mish>},
    {"Mod", {2, 2}, read_binary<Fn::Fmod>},
    {"Multiply", {2, 2}, read_binary<Fn::Prod>},
    {"Negative", {1, 1}, read_unary<Fn::Neg>},
    {"NotEqual", {2, 2}, read_pair<ops::differ>},
    {"PReLU", {2, 2}, plain<prelu>},
    {"Power", {2, 2}, read_pair<ops::power>},
    {"ReLU", {1, 1}, read_unary<Fn::Relu>},
    {"ReduceL1", {2, 2}, read_reduction<ops::l1_norm>},
    {"ReduceL2", {2, 2}, read_reduction<ops::l2_norm>},
    {"ReduceLogicalAnd", {2, 2}, read_reduction<ops::reduce_by<Fn::Min>, true>},
    {"ReduceLogicalOr", {2, 2}, read_reduction<ops::reduce_by<Fn::Max>, true>},
    {"ReduceMax", {2, 2}, read_reduction<ops::reduce_by<Fn::Max>>},
    {"ReduceMean", {2, 2}, read_reduction<ops::reduce_by<Fn::Mean>>},
    {"ReduceMin", {2, 2}, read_reduction<ops::reduce_by<Fn::Min>>},
    {"ReduceProd", {2, 2}, read_reduction<ops::reduce_by<Fn::Prod>>},
    {"ReduceSum", {2, 2}, read_reduction<ops::reduce_by<Fn::Sum>>},
    {"Round", {1, 1}, read_round},
    {"Select", {3, 3}, read_select},
    {"Selu", {3, 3}, plain<selu>},
    {"Sigmoid", {1, 1}, read_unary<Fn::Sigmoid>},
    {"Sign", {1, 1}, read_unary<Fn::Sign>},
    {"Sin", {1, 1}, read_unary<Fn::Sin>},
    {"Sinh", {1, 1}, read_unary<Fn::Sinh>},
    {"SoftMax", {1, 1}, read_softmax<ops::softmax>},
    {"SoftPlus", {1, 1}, read_unary<Fn::Softplus>},
    {"SoftSign", {1, 1}, read_unary<Fn::Softsign>},
    {"Sqrt", {1, 1}, read_unary<Fn::Sqrt>},
    {"SquaredDifference", {2, 2}, read_pair<ops::square_of_difference>},
    {"Subtract", {2, 2}, read_binary<Fn::Sub>},
    {"Swish", {1, 2}, plain<swish>},
    {"Tan", {1, 1}, read_unary<Fn::Tan>},
    {"Tanh", {1, 1}, read_unary<Fn::Tanh>},
    {"TopK", {2, 2}, read_top_k},
};

}  // namespace

Operators math_operators() { return kMathOperators; }

}  // namespace nnc::openvino
