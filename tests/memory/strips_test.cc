// Chains of layers give the same results in strips as one after another, in less memory.
#include <algorithm>

#include "core/builder/builder.h"
#include "runtime/executor.h"
#include "tests/memory/support.h"

namespace nnc::test {
namespace {

// Convolutions, pools, activations, sums and joins over images of floats or bytes.
class RandomChain {
 public:
  explicit RandomChain(Dice& dice) : dice_(dice), context_{options_}, builder_(context_) {}

  Graph build() {
    extents_ = {dice_.chance(5) ? 2 : 1, dice_.between(1, 6), dice_.between(9, 40)};
    for (std::int64_t more = dice_.pick<int>({0, 1, 1, 1, 2}); more > 0; --more) {
      extents_.push_back(dice_.between(3, 6));
    }
    Shape shape = to_shape(extents_);
    if (dice_.chance(5)) {
      shape[2] = Dim(Symbol{"rows", {extents_[2] - 1, extents_[2] + 7}});
      dims = {extents_[2]};
    }
    input = values(extents_);
    images_ = {builder_.input("x", {dtype_, shape})};
    // Then the first image lies in the arena, where it can be written over.
    if (dice_.chance(2)) images_[0] = concat({images_[0], images_[0]}, -1);

    Exprs outputs;
    for (std::int64_t left = dice_.between(1, 7); left > 0; --left) {
      images_.push_back(layer(dice_.chance(8) ? dice_.pick(images_) : images_.back()));
      if (left == 1 || dice_.chance(8)) outputs.push_back(reverse(images_.back(), 1));
    }
    return builder_.finish(outputs);
  }

  Tensor input;
  Extents dims;

 private:
  bool has_bytes() const { return dtype_ == DType::int8; }

  Tensor values(const Extents& extents) {
    return has_bytes() ? dice_.tensor(dtype_, extents, -100, 100)
                       : dice_.tensor(dtype_, extents, -8, 8, 1.0 / 16);
  }

  Expr layer(const Expr& x) {
    switch (dice_.between(0, 8)) {
      case 0: return pool(x);
      case 1: return activation(x);
      case 2: return sum(x, partner_of(x));
      case 3: return dice_.chance(2) ? concat({x, partner_of(x)}, 1) : padded(x);
      case 4: return sum(convolution(activation(convolution(x, true)), true), x);
      default: return convolution(x, dice_.chance(2));
    }
  }

  Expr partner_of(const Expr& x) { return *std::ranges::find(images_, x.shape(), &Expr::shape); }

  Window window_over(const Expr& x, bool keeps_shape) {
    Window window;
    for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
      const std::int64_t taps = dice_.between(1, axis == kFirstSpatialAxis ? 4 : 3);
      const std::int64_t dilation = dice_.chance(5) ? 2 : 1, reach = (taps - 1) * dilation;
      const std::int64_t before = dice_.between(0, reach);
      const bool is_long = !keeps_shape && provably_lt(reach + 3, x.dim(axis));
      window.kernel.push_back(taps);
      window.dilations.push_back(dilation);
      window.strides.push_back(is_long ? dice_.pick<int>({1, 1, 2, 2, 3}) : 1);
      window.pads_begin.emplace_back(is_long && dice_.chance(2) ? 0 : before);
      window.pads_end.emplace_back(is_long ? dice_.between(0, reach) : reach - before);
    }
    return window;
  }

  Expr convolution(const Expr& x, bool keeps_shape) {
    const Window window = window_over(x, keeps_shape);
    const std::int64_t inputs = x.dim(1).value(), groups = dice_.chance(3) ? inputs : 1;
    Extents shape = window.kernel;
    shape.insert(shape.begin(),
                 {keeps_shape || groups > 1 ? inputs : dice_.between(1, 12), inputs / groups});
    const Expr weights = builder_.constant(values(shape));
    if (!has_bytes()) {
      const bool adds = keeps_shape && dice_.chance(4);
      return builder_.emit(Conv{window, groups, false, {dice_.chance(2) ? Fn::Relu : Fn::Identity}},
                           {x, weights, builder_.constant(values({shape[0]})), adds ? x : Expr()});
    }
    Exprs operands(IntegerConv::kExponents + 1);
    operands[IntegerConv::kA] = x;
    operands[IntegerConv::kB] = weights;
    operands[IntegerConv::kAZero] = builder_.scalar(DType::int32, dice_.pick<int>({0, 0, -7}));
    operands[IntegerConv::kMantissas] = builder_.scalar(DType::int32, Multiplier{}.mantissa);
    operands[IntegerConv::kExponents] = builder_.scalar(DType::int32, -7);
    return builder_.emit(IntegerConv{.window = window, .groups = groups, .narrowing = kToBytes},
                         operands);
  }

  Expr pool(const Expr& x) {
    Window window = window_over(x, false);
    window.dilations.assign(window.kernel.size(), 1);
    for (std::size_t i = 0; i < window.kernel.size(); ++i) {
      window.pads_begin[i] = min(window.pads_begin[i], window.kernel[i] - 1);
      window.pads_end[i] = window.kernel[i] - 1;
    }
    const Fn function = has_bytes() || dice_.chance(2) ? Fn::Max : Fn::Mean;
    return builder_.emit(Pool{function, window, dice_.chance(3), dice_.chance(2)}, {x});
  }

  Expr padded(const Expr& x) {
    Shape begin(x.rank()), end(x.rank());
    for (int axis = kFirstSpatialAxis; axis < x.rank(); ++axis) {
      begin[axis] = dice_.between(0, 2);
      end[axis] = dice_.between(0, 2);
    }
    return pad(x, begin, end, scalar_like(x, 3));
  }

  Expr activation(const Expr& x) {
    if (has_bytes()) return builder_.emit(LookUp{}, {x, builder_.constant(values({256}))});
    if (dice_.chance(2)) return unary(Fn::Tanh, x);
    Extents by_channel(x.rank() - 1, 1);
    by_channel[0] = x.dim(1).value();
    return binary(Fn::PRelu, x, builder_.constant(values(by_channel)));
  }

  Expr sum(const Expr& a, const Expr& b) {
    if (!has_bytes()) return a + b;
    return builder_.emit(Requantize{Fn::Sum, {}, {}, {.shift = 0}, kToBytes}, {a, b});
  }

  static constexpr Narrowing kToBytes{DType::int8, Rounding::half_up, 0, INT8_MIN, INT8_MAX};

  Dice& dice_;
  const DType dtype_ = dice_.chance(2) ? DType::int8 : DType::float32;
  const Options options_;
  BuildContext context_;
  Builder builder_;
  Extents extents_;
  Exprs images_;
};

Profile random_profile(Dice& dice) {
  if (!dice.chance(6)) return short_of_ram(dice.pick<int>({30, 300, 3000, 1'000'000}));
  Profile profile = kernels::kDefaultProfile;
  profile.cache = 1 << dice.between(10, 12);
  return profile;
}

TEST(Strips, RandomChainsGiveWhatTheyDoUnoptimized) {
  constexpr int kChains = 200;
  int in_strips = 0;
  for (int seed = 0; seed < kChains && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed);
    RandomChain chain(dice);
    const Graph graph = chain.build();
    const Profile profile = random_profile(dice);
    const Program plain = lower(graph, {KernelSet::portable(), {.optimize = false}});
    Options options = options_for(profile);
    options.threads = dice.pick<int>({1, 1, 2, 3});  // which take a band each
    const Program program = lower(graph, {KernelSet::portable(), options});
    in_strips += count_calls(program, "roll_rows") > 0 ? 1 : 0;

    const std::vector<Tensor> expected = execute(plain, {&chain.input, 1}, chain.dims);
    const std::vector<Tensor> found = execute(program, {&chain.input, 1}, chain.dims);
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(matches(found[i], expected[i]));
  }
  EXPECT_GT(in_strips, kChains / 3);
}

constexpr std::int64_t kImageBytes = sizeof(float) * 16 * 64 * 64;

// Layers over images of that size, between a thin input and a small output.
std::string network(const std::string& layers) {
  return fmt::format(R"(g (float[1, 1, 64, 64] x) => (float[] y)
      <int64[4] first = {{16, 1, 3, 3}}, int64[4] others = {{16, 16, 3, 3}}> {{
    w0 = ConstantOfShape<value = float[1] {{0.5}}>(first)
    w = ConstantOfShape<value = float[1] {{0.01}}>(others)
    a = Conv<pads = [1, 1, 1, 1]>(x, w0)
    {}
    y = GlobalAveragePool(z)
  }})",
                     layers);
}

TEST(Strips, AChainNeverHoldsTheImagesInsideIt) {
  const std::string text = network(R"(
    b = Conv<pads = [1, 1, 1, 1]>(a, w)
    c = Add(b, a)
    z = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(c))");
  const Profile profile = short_of_ram();
  EXPECT_GE(program_of(text).arena_size, 2 * kImageBytes);
  EXPECT_LT(program_of(text, options_for(profile)).arena_size, kImageBytes / 2);
}

TEST(Strips, AreNotNeededForASumToTakeThePlaceOfItsResidual) {
  const std::string text =
      R"(g (float[1, 1, 64, 64] x) => (float[] y) <int64[4] size = {16, 1, 1, 1}> {
    w = ConstantOfShape<value = float[1] {0.5}>(size)
    linear = Conv(x, w)
    residual = Relu(linear)
    negative = Neg(x)
    branch = Conv(negative, w)
    z = Add(branch, residual)
    y = GlobalAveragePool(z)
  })";
  EXPECT_LT(program_of(text).arena_size, kImageBytes * 5 / 4);
}

TEST(Strips, TakeNarrowWeights) {
  const std::string text = network(R"(
    b = Conv<pads = [1, 1, 1, 1]>(a, w)
    z = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(b))");
  const Profile profile = short_of_ram();
  const Feeds feeds{{"x", random_floats({1, 1, 64, 64})}};
  for (const DType weights : {DType::float16, DType::int8}) {
    Options options = options_for(profile);
    options.weights = weights;
    EXPECT_LT(program_of(text, options).arena_size, kImageBytes / 2);
    EXPECT_TRUE(matches(run_unsampled(text, feeds, options)[0],
                        run(text, feeds, {.weights = weights})[0], 1e-4));
  }
}

TEST(Strips, AResultIsWrittenOverTheImageThatItComesFrom) {
  // The largest element is known only when all of `a` is.
  const std::string text = network(R"(
    most = ReduceMax(a)
    b = Div(a, most)
    z = Conv<pads = [1, 1, 1, 1]>(b, w))");
  const Profile profile = short_of_ram();
  EXPECT_LT(program_of(text, options_for(profile)).arena_size, kImageBytes * 5 / 4);
  const Feeds feeds{{"x", random_floats({1, 1, 64, 64})}};
  EXPECT_TRUE(matches(run_unsampled(text, feeds, options_for(profile))[0],
                      run(text, feeds, {.optimize = false})[0]));
}

TEST(Strips, ChannelsLastModelsFormChainsToo) {
  const std::string text = network(R"(
    b = Conv<pads = [1, 1, 1, 1]>(a, w)
    a_last = Transpose<perm = [0, 2, 3, 1]>(a)
    b_last = Transpose<perm = [0, 2, 3, 1]>(b)
    c_last = Mul(a_last, b_last)
    pads = Constant<value = int64[8] {0, 1, 2, 0, 0, 3, 2, 0}>()
    d_last = Pad(c_last, pads)
    e_last = Concat<axis = 3>(d_last, d_last)
    e = Transpose<perm = [0, 3, 1, 2]>(e_last)
    z = MaxPool<kernel_shape = [8, 8], strides = [2, 8]>(e))");
  const Profile profile = short_of_ram(20);
  EXPECT_LT(program_of(text, options_for(profile)).arena_size, kImageBytes);
  const Feeds feeds{{"x", random_floats({1, 1, 64, 64})}};
  EXPECT_TRUE(matches(run_unsampled(text, feeds, options_for(profile))[0],
                      run(text, feeds, {.optimize = false})[0]));
}

}  // namespace
}  // namespace nnc::test
