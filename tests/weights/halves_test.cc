// Models in float16 and bfloat16 keep their weights so, and compute in float32.
#include "core/lowering/emitter.h"
#include "runtime/executor.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

struct Half {
  DType dtype;
  const char* name;
  int code;  // ONNX's
};

class Halves : public ::testing::TestWithParam<Half> {
 protected:
  static Tensor halves(const Tensor& floats) {
    return Tensor::from_doubles(GetParam().dtype, floats.extents(), floats.to_doubles());
  }

  // (x + 4096) - 4096 for x = 0.5, with `between` making `moved` from the `sum`.
  static double half_after_sum(const std::string& between, const Options& options = {}) {
    const std::string text = fmt::format(
        "g ({0}[1,2] x, {0}[1] big) => (y) {{ sum = Add(x, big) {1} y = Sub(moved, big) }}",
        GetParam().name, between);
    const Feeds feeds{{"x", halves(floats({1, 2}, {0.5, 0.5}))},
                      {"big", halves(floats({1}, {4096}))}};
    const Tensor y = run(text, feeds, options)[0].tensor();
    EXPECT_EQ(y.dtype(), GetParam().dtype);
    return y.to_doubles()[0];
  }
};

TEST_P(Halves, NothingIsRoundedBetweenOperators) {
  EXPECT_EQ(half_after_sum("moved = Identity(sum)"), 0.5);
  EXPECT_EQ(half_after_sum("t = Transpose(sum) moved = Concat<axis = 0>(t, t)"), 0.5);
  EXPECT_EQ(half_after_sum("is_more = Less(x, sum) moved = Where(is_more, sum, x)"), 0.5);
}

TEST_P(Halves, TheModelsOwnCastRounds) {
  const int to = GetParam().code;
  EXPECT_EQ(half_after_sum(fmt::format("wide = Cast<to = 1>(sum) moved = Cast<to = {}>(wide)", to)),
            0);
  EXPECT_EQ(half_after_sum(fmt::format("moved = Cast<to = {}>(sum)", to)), 0);
}

TEST_P(Halves, WithoutOptimizationEveryOperatorRounds) {
  EXPECT_EQ(half_after_sum("moved = Identity(sum)", {.optimize = false}), 0);
}

TEST_P(Halves, WeightsStayNarrowAndOnlyTheEndsAreCast) {
  const auto text_in = [](const char* type) {
    return fmt::format(R"(
        g (int64[3] ids, {0}[50,32] table, {0}[32,64] w, {0}[64] b, {0}[32,64] v, {0}[1] scale) => (y) {{
          x = Gather(table, ids)
          product = MatMul(x, w)
          sum = Add(product, b)
          h = Relu(sum)
          turned = Transpose(v)
          out = MatMul(h, turned)
          y = Mul(out, scale)
        }})",
                       type);
  };
  const std::pair<const char*, Extents> shapes[] = {
      {"table", {50, 32}}, {"w", {32, 64}}, {"b", {64}}, {"v", {32, 64}}, {"scale", {1}}};
  Options narrow, wide;
  std::int64_t stored_bytes = 0;
  for (const auto& [name, extents] : shapes) {
    const Tensor weights = halves(random_floats(extents, narrow.frozen.size()));
    narrow.frozen[name] = weights;
    wide.frozen[name] = floats(extents, weights.to_doubles());
    stored_bytes += weights.byte_size();
  }
  const Program program =
      compile(*parse_model(text_in(GetParam().name)), {KernelSet::portable(), narrow});

  std::int64_t bytes = 0, casts = 0;
  for (const Tensor& constant : program.constants) bytes += constant.byte_size();
  EXPECT_LT(bytes, stored_bytes * 21 / 20);
  for_each_step(program.steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    casts += call && std::string_view(call->kernel->name).starts_with("cast");
  });
  EXPECT_EQ(casts, 2);

  const Tensor ids = int64s({3}, {4, 49, 0});
  const Tensor expected = run(text_in("float"), {{"ids", ids}}, wide)[0].tensor();
  const double one_step = GetParam().dtype == DType::float16 ? 0x1p-10 : 0x1p-7;
  EXPECT_TRUE(matches(execute(program, {&ids, 1})[0], halves(expected), one_step));
}

INSTANTIATE_TEST_SUITE_P(Types, Halves,
                         ::testing::Values(Half{DType::float16, "float16", 10},
                                           Half{DType::bfloat16, "bfloat16", 16}));

}  // namespace
}  // namespace nnc::test
