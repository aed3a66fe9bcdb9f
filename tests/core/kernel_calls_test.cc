// Lowering names kernels and their fields in strings. These tests stand in for a compiler's checks.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "core/builder/builder.h"
#include "core/gradient_model.h"
#include "core/lowering/lowering.h"
#include "interpreter/openblas.h"
#include "interpreter/session.h"
#include "runtime/tables/tables.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;

// The message of the internal error that this call is.
std::string mistake_in(std::string_view kernel, const Operands& operands) {
  const Options options;
  Emitter emit({KernelSet::portable(), options});
  try {
    emit.call(kernel, operands);
  } catch (const Error& error) {
    return error.kind() == Error::Kind::internal ? error.what() : "the user is blamed";
  }
  return "none";
}

TEST(KernelCalls, AMistakeIsAnInternalError) {
  EXPECT_EQ(mistake_in("iota", {{"out", kAbsent}, {"first", 0}, {"count", 0}}), "none");
  EXPECT_THAT(mistake_in("iotta", {}), HasSubstr("no kernel iotta"));
  EXPECT_THAT(mistake_in("iota", {{"frist", 0}}), HasSubstr("no field frist"));
  EXPECT_THAT(mistake_in("iota", {{"frist", kAbsent}}), HasSubstr("no field frist"));
  EXPECT_THAT(mistake_in("iota", {{"out", kAbsent}, {"count", 0}}), HasSubstr("first 0 times"));
  EXPECT_THAT(mistake_in("iota", {{"out", kAbsent}, {"out", kAbsent}}), HasSubstr("out 2 times"));
  EXPECT_THAT(mistake_in("iota", {{"first", 0.5}}), HasSubstr("wrong kind of value for first"));
}

TEST(KernelCalls, ANestedStructIsGivenWholeOrIsAbsent) {
  EXPECT_EQ(mistake_in("pick_true", {{"mask", kAbsent}, {"picked", kAbsent}}), "none");
  const Operands picked{{"positions", kAbsent}, {"count", kAbsent}};
  EXPECT_THAT(mistake_in("pick_true", {{"mask", kAbsent}, {"picked", picked}}),
              HasSubstr("picked.candidates 0 times"));
}

#define NNC_DTYPE(name, ...) DType::name,
#define NNC_FUNCTION(name, types) Fn::name,
#define NNC_TABLE(name) name(),

constexpr DType kDTypes[] = {NNC_DTYPES(NNC_DTYPE)};
constexpr Fn kFunctions[] = {NNC_FUNCTIONS(NNC_FUNCTION)};

// As the text syntax spells them: one of each way to store an element, and a narrow float.
constexpr const char* kTextTypes[] = {"float", "double", "int8",   "int16",  "int32", "int64",
                                      "uint8", "uint16", "uint32", "uint64", "bool",  "float16"};

// Each is tried with every one of those types for T.
constexpr const char* kModelsOfAnyType[] = {
    "(T[2, 3] x) => (T[] y) { y = Transpose(x) }",
    "(bool[3] c, T[3] a, T[3] b) => (T[] y) { y = Where(c, a, b) }",
    "(T[3] x, int64[2] i) => (T[] y) { y = Gather(x, i) }",
    "(T[3] x, int64[1, 1] i, T[1] u) => (T[] y) { y = ScatterND<reduction = \"max\">(x, i, u) }",
    "(T[3] x) => (int64[] y) { y = ArgMax(x) }",
    "(T[3] x) => (T[] y, int64[] i) <int64[1] k = {2}> { y, i = TopK(x, k) }",
    "(T[3] x) => (T[] y) <int64 axis = {0}> { y = CumSum(x, axis) }",
    "(T[3] x) => (T[] y) { y = Unique(x) }",
    "(T[3] x) => (int64[] y) { y = NonZero(x) }",
    "(T[3] x) => (T[] y) { y = Softmax(x) }",
    "(T[3] x, T[3] s) => (T[] y) { y = LayerNormalization(x, s) }",
    "(T[1, 3] x, T[3] s) => (T[] y) { y = BatchNormalization(x, s, s, s, s) }",
    "(T[1, 4, 1] x) => (T[] y) { y = DFT(x) }",
    "(T[1, 1, 4, 4] x, T[1, 4] r, int64[1] i) => (T[] y) { y = RoiAlign(x, r, i) }",
    "(T[3, 2] x, int64[2] n) => (T[] y) { y = ReverseSequence(x, n) }",
    "(T[3] x, float s) => (float[] y) { y = DequantizeLinear(x, s) }",
    "(float[3] x, float s, T z) => (T[] y) { y = QuantizeLinear(x, s, z) }",
    "(T[2, 3] a, T[3, 4] b) => (int32[] y) { y = MatMulInteger(a, b) }",
    "(T[2, 3] a, T[3, 4] b) => (T[] y) { y = MatMul(a, b) }",
    "(T[2, 16] a, T[16, 1] b) => (T[] y) { y = MatMul(a, b) }",
    "(T[1, 3, 3] x) => (T[] y) { s = MatMul(x, x) p = Softmax(s) y = MatMul(p, x) }",
    "(T[1, 2, 5] x, T[2, 1, 3] w) => (T[] y) { y = Conv<group = 2>(x, w) }",
};

constexpr const char* kModelsOfFixedTypes[] = {
    "(float[2] x) => (uint8[] y) { y, scale, zero = DynamicQuantizeLinear(x) }",
    R"((float[3] x) => (int32[] y) {
         found = NonZero(x) a = Cast<to = 2>(found) b = Transpose(a) y = MatMulInteger(a, b) })",
    R"((float[1, 2, 4] boxes, float[1, 1, 2] scores, int64 most) => (int64[] y) {
         y = NonMaxSuppression(boxes, scores, most) })",
    "(string[3] a, string[3] b) => (bool[] y) { y = Equal(a, b) }",
    R"((int64[3] x) => (int64[] y) {
         y = ai.onnx.ml.LabelEncoder<keys_int64s = [1], values_int64s = [2]>(x) })",
    "(float[3] x) => (float[] y) { y = RandomUniformLike(x) }",
    "(float[3] x) => (int64[] y) { found = NonZero(x) y = Shape(found) }",
};

constexpr DType kStoredTypes[] = {DType::float32, DType::float16, DType::bfloat16};

// Each is tried with every weight type and provider, and backward.
constexpr const char* kModelsWithWeights[] = {
    R"((float[2, 4] x) => (float[] y) <int64[2] s = {4, 4}> {
         w = ConstantOfShape(s)
         y = MatMul(x, w) })",
    R"((float[1, 256] x) => (float[] y) <int64[2] s = {256, 256}> {
         w = ConstantOfShape(s) y = MatMul(x, w) })",
    "(double[2, 3] a, double[3, 4] b) => (double[] y) { y = MatMul(a, b) }",
    R"((float[2, 1, 4] x) => (float[] y) <int64[3] s = {1, 4, 4}> {
         w = ConstantOfShape(s)
         y = RNN<hidden_size = 4>(x, w, w) })",
    R"((float[2, 1, 4] x) => (float[] y) <int64[3] s = {1, 4, 4}> {
         w = ConstantOfShape(s)
         y = RNN<hidden_size = 4, clip = 1.0>(x, w, w) })",
};

// Each reads x, `few` and the weights w [1, 16, 16], which a file stores in 8 or 4 bits.
constexpr const char* kLayersOnCodes[] = {
    "y = MatMul(few, w)",
    "y = MatMul(x, w)",
    "y = RNN<hidden_size = 16>(x, w, w)",
    "y = RNN<hidden_size = 16, clip = 1.0>(x, w, w)",
    "y = Gather(w, rows)",
};

// The interpreter's kernels, less each that a lowering has called.
class KernelCoverage : public testing::Test {
 protected:
  KernelCoverage() {
    using namespace tables;
    using namespace tables::baseline;
    for (const KernelTable& table :
         {NNC_PLAIN_TABLES(NNC_TABLE) NNC_HOT_TABLES(NNC_TABLE) openblas_kernels()}) {
      for (const KernelEntry& entry : std::span(table.entries, table.size)) {
        unreached_.insert(entry.name);
      }
    }
  }

  // A model may be refused for its types, but never for want of a kernel.
  void reach(const std::string& what, const std::function<Program()>& make) {
    try {
      for_each_step(make().steps, [&](const Step& step) {
        if (const auto* call = std::get_if<Call>(&step.action))
          unreached_.erase(call->kernel->name);
      });
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), Error::Kind::internal) << what << ": " << error.what();
    }
  }

  // `op` on a number of equal inputs.
  void reach(const Op& op, DType dtype, int inputs = 1, const Shape& shape = {8, 8}) {
    reach(fmt::format("{} of {}", op.class_name(), dtype), [&] {
      const Options options;
      BuildContext context{options};
      Builder builder(context);
      const Exprs operands(inputs, builder.input("x", {dtype, shape}));
      return lower(builder.finish(builder.emit_all(op, operands)), {kernels_, options});
    });
  }

  void reach(const Op& op, const std::vector<Type>& types, const Options& options = {}) {
    reach(std::string(op.class_name()), [&] {
      BuildContext context{options};
      Builder builder(context);
      Exprs operands;
      for (const Type& type : types) operands.push_back(builder.input("x", type));
      return lower(builder.finish(builder.emit_all(op, operands)), {kernels_, options});
    });
  }

  // Sums as they are, scaled in floats, and narrowed to bytes.
  void reach_on_target(DType dtype, const Options& options) {
    const Type real{DType::float32, {}};
    reach(Quantize{dtype}, {{DType::float32, {8}}, real, real}, options);
    reach(Dequantize{}, {{dtype, {8}}, real, real}, options);
    reach(Requantize{}, {{dtype, {8}}}, options);
    for (const int groups : {1, 8}) {
      for (const int epilogue :
           {IntegerConv::kOffset, IntegerConv::kScale, IntegerConv::kExponents}) {
        reach("IntegerConv", [&] {
          BuildContext context{options};
          Builder builder(context);
          IntegerConv op{.window = {{2}, {1}, {1}, {0}, {0}}, .groups = groups};
          Exprs inputs{builder.input("x", {dtype, {1, 8, 8}}),
                       builder.input("w", {DType::int8, {8, 8 / groups, 2}})};
          inputs.resize(epilogue + 1);
          inputs.back() =
              builder.scalar(epilogue == IntegerConv::kScale ? DType::float32 : DType::int32, 1);
          if (epilogue == IntegerConv::kExponents) {
            inputs[IntegerConv::kMantissas] = inputs.back();
            op.narrowing = {DType::int8, Rounding::twice, 0, INT8_MIN, INT8_MAX};
          }
          return lower(builder.finish(builder.emit_all(op, inputs)), {kernels_, options});
        });
      }
    }
  }

  void reach_integer_ops() {
    const Type pieces{DType::int16, {kernels::kTablePieces + 1}};
    for (const DType dtype : kDTypes) {
      reach(Requantize{}, dtype);
      reach(FixedFunction{}, dtype);
      reach(IntegerConv{}, {{dtype, {8, 8}}, {DType::int8, {8, 8}}});
      reach(IntegerConv{.groups = 8}, dtype);
      for (const Profile& target : kernels::kProfiles) reach_on_target(dtype, {.target = &target});
      reach(Reduce{Fn::Max, {0}}, dtype);
      reach(LookUp{}, {{DType::int8, {8}}, {dtype, {256}}});
      reach(LookUp{}, {{dtype, {8}}, pieces});
      reach(DivideBySum{dtype}, DType::int32);
      reach(DivideBySum{dtype}, {{DType::int16, {8}}, pieces});
    }
  }

  void reach_coded(const std::string& layer) {
    for (const DType stored : {DType::int8, DType::int4}) {
      for (const DType weights : {DType::float32, DType::int8}) {
        reach(fmt::format(
                  R"((float[16, 2, 16] x, float[1, 16] few, int64[2] rows, {}[1, 16, 16] codes)
                               => (float[] y) <float scale = {{1}}> {{
                               w = DequantizeLinear(codes, scale)
                               {} }})",
                  stored, layer),
              {.weights = weights, .frozen = {{"codes", Tensor(stored, {1, 16, 16})}}});
      }
    }
  }

  void reach(const std::string& text, const Options& options = {}) {
    reach(text, [&] { return compile(*parse_model("g " + text), {kernels_, options}); });
  }

  // With the gradient of y for x.
  void reach_backward(const std::string& text, Options options) {
    options.gradients = {{"y"}, {"x"}};
    reach(text, [&] {
      Model model = with_gradients(*parse_model("g " + text), options.gradients);
      settle_seeds(model, options);
      return compile(model, {kernels_, options});
    });
  }

  const KernelSet& kernels_ = interpreter_backend()->kernels();
  std::set<std::string> unreached_;
};

TEST_F(KernelCoverage, EveryKernelIsCalledAndEveryCallHasAKernel) {
  for (const DType dtype : kDTypes) {
    reach(AssertFinite{}, dtype);
    for (const DType to : kDTypes) reach(Cast{to}, dtype);
    for (const Fn fn : kFunctions) {
      fn < Fn::Sum ? reach(Unary{{fn}}, dtype) : reach(Elementwise{fn}, dtype, 2);
    }
    for (const Fn fn : {Fn::Sum, Fn::Prod, Fn::Max, Fn::Min, Fn::Mean}) {
      for (const int axis : {0, 1}) reach(Reduce{fn, {axis}}, dtype);
    }
  }
  reach(Assert{}, DType::boolean, 1, {});
  reach(Fourier{1}, DType::float32, 1, {Dim(Symbol{"length", {1, 8}}), 1});
  reach(Fourier{1, /*sums_in_float32=*/true}, DType::float32, 1, {2, 1});
  for (const char* model : kModelsOfAnyType) {
    for (const char* type : kTextTypes)
      reach(std::regex_replace(model, std::regex(R"(\bT\b)"), type));
  }
  reach_integer_ops();
  for (const auto& [op, rows] : {std::pair{"LSTM", 32}, {"GRU<linear_before_reset = 1>", 24}}) {
    reach(fmt::format(R"((float[2, 1, 1] x) => (float[] y)
        <int64[3] of_w = {{1, {1}, 1}}, int64[3] of_r = {{1, {1}, 8}}> {{
          w = ConstantOfShape(of_w)
          r = ConstantOfShape(of_r)
          y = {0}(x, w, r)
        }})",
                      op, rows));
  }
  for (const char* model : kModelsOfFixedTypes) reach(model);
  for (const char* layer : kLayersOnCodes) reach_coded(layer);
  for (const auto& [type, dtype] :
       {std::pair{"float", DType::float32}, {"float16", DType::float16}}) {
    reach(
        fmt::format(
            "(int64[1] i, {}[512, 512] w) => (y) {{ x = Gather(w, i) y = Gemm<transB = 1>(x, w) }}",
            type),
        {.frozen = {{"w", Tensor(dtype, {512, 512})}}});
  }
  for (const auto& [taps, stride] : {std::pair{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}}) {
    reach(fmt::format(R"((float[1, 2, 32] x) => (float[] y) <int64[3] of_w = {{2, 1, {}}}> {{
        w = ConstantOfShape(of_w)
        y = Conv<group = 2, strides = [{}]>(x, w)
      }})",
                      taps, stride));
  }
  reach(R"((float[1, 32, 32, 32] x) => (float[] y) <int64[4] of_w = {32, 32, 3, 3}> {
    w = ConstantOfShape<value = float[1] {0.01}>(of_w)
    y = Conv(x, w)
  })");
  reach(R"((float[1, 128] x, float[1, 2, 4] past) => (float[] y, float[] z)
      <int64[2] size = {128, 64}, float[2, 1, 4] taps = {1, 2, 3, 4, 5, 6, 7, 8}> {
    w = ConstantOfShape(size)
    sparse = Relu(x)
    y = MatMul(sparse, w)
    z = Conv<group = 2>(past, taps)
  })");
  reach(R"((float[1, 8, 8, 16] x) => (float[] y) {
    image = Transpose<perm = [0, 3, 1, 2]>(x)
    y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(image)
  })");
  for (const std::int64_t bits : {4, 8}) {
    const Tensor codes(DType::uint8, {16, 1, 2 * bits});
    reach(fmt::format(R"((float[1, 16] x, uint8[16, 1, P] codes, float[16] scales) => (float[] y) {{
      y = com.microsoft.MatMulNBits<K = 16, N = 16, block_size = 16, accuracy_level = 4, bits = {}>(
          x, codes, scales) }})",
                      bits),
          {.frozen = {{"codes", codes}, {"scales", random_floats({16})}}});
  }
  reach("(float[512, 128] a, float[128, 128] b) => (y) { y = MatMul(a, b) }", {.threads = 2});
  // Its images are too large for the cache, so it runs in strips.
  reach(R"((float[1, 16, 2048, 64] x) => (float[] y) {
    h = MaxPool<kernel_shape = [3, 3]>(x)
    y = MaxPool<kernel_shape = [3, 3]>(h)
  })");
  for (const char* model : kModelsWithWeights) {
    for (const DType weights : kStoredTypes) {
      reach(model, {.weights = weights, .gemm = GemmProvider::packed});
      for (const DType saved : kStoredTypes) {
        reach_backward(model, {.weights = weights, .saved_gates = saved});
      }
    }
    reach(model, {.gemm = GemmProvider::openblas});
    reach(model, {.optimize = false, .gemm = GemmProvider::packed});
  }

  // These come with a grid of functions and types. Nothing is left to do, or a vector kernel does
  // it.
  const std::regex spare(R"(unary_\w+<Fn::Identity.*|cast_scalars<(.*), \1>|)"
                         R"((binary|reduce)_scalars<Fn::(Sum|Prod|Max|Min|Sub|Div|PRelu), float>)");
  std::erase_if(unreached_, [&](const std::string& name) { return std::regex_match(name, spare); });
  EXPECT_THAT(unreached_, testing::IsEmpty()) << "add a model that calls them to this file";
}

}  // namespace
}  // namespace nnc::test
