// Chains of random layers, whose gradients must agree with central differences.
#include <fmt/format.h>

#include <cstdlib>
#include <random>
#include <regex>
#include <set>
#include <sstream>

#include "tests/gradients/differences.h"

namespace nnc::test {
namespace {

// Each makes $y from $a and $b, which are float[B, 4, L] with B >= 2 and L >= 5. `$w[2,3]` is a new
// weight of that shape, `(|p|q|)` is one of p and q, and `#[1,2]` is a constant of int64s.
constexpr const char* kLayers[] = {
    R"($y = (|Relu|Tanh|Sigmoid|Elu|Selu|Celu|LeakyRelu|HardSigmoid|HardSwish|Softplus|Softsign|
             Mish|Gelu|Gelu<approximate="tanh">|Swish<alpha=1.5>|ThresholdedRelu<alpha=0.2>|Erf|Neg|
             Abs|Sin|Cos|Atan|Sinh|Cosh|Asinh|Exp|Floor|Sign|Dropout|)($a))",
    R"($t = Mul($a, @0.9) $y = (|Asin|Acos|Atanh|Tan|)($t))",
    R"($t = Add($a, @2.5) $y = (|Log|Sqrt|Reciprocal|Acosh|)($t))",
    R"($y = Clip($a, @-0.4, @0.3))",
    R"($y = (|Add|Sub|Mul|Max|Min|PRelu|)($a, (|$b|$w[4,1]|$w[1]|)))",
    R"($y = (|Sum|Mean|Max|Min|)($a, $b, $w[4,1]))",
    R"($t = Add($b, @2.5) $y = (|Div($a, $t)|Pow($t, $a)|Pow($a, @2.0)|Pow($t, @-0.5)|))",
    R"($t = Add($b, @1.7) $u = Mul($a, @5.0) $y = Mod<fmod=1>($u, $t))",
    R"($t = Less($a, @0.123) $y = Where($t, $b, (|$a|$w[4,1]|)))",
    R"($t = Cast<to=11>($a) $u = Sin($t) $y = Cast<to=1>($u))",
    R"($y = Reduce(|Sum|Mean|Max|Min|Prod|L2|LogSumExp|)<keepdims=(|0|1|)>($a, #[(|1|2|0,2|)]))",
    R"($y = (|Softmax|LogSoftmax|)<axis=(|0|1|2|)>($a))",
    R"($y = (|CumSum|CumProd|)<reverse=(|0|1|), exclusive=(|0|1|)>($a, #(|1|2|)))",
    R"($t = Transpose<perm=[0,2,1]>($a) $y = (|LayerNormalization($t, $w[4], $w[4])|
                                              RMSNormalization($t, $w[4])|))",
    R"($y = (|InstanceNormalization|GroupNormalization<num_groups=2>|)($a, $w[4], $w[4]))",
    R"($t = Exp($w[4]) $y = BatchNormalization($a, $w[4], $w[4], $w[4], $t))",
    R"($y = LRN<size=3, alpha=0.5>($a))",
    R"($t = Transpose<perm=[0,2,1]>($b)
       $y = (|MatMul($a, $t)|MatMul($t, $w[4,3])|MatMul($w[2,1,3,4], $a)|MatMul($t, $w[4])|))",
    R"($t = ReduceSum<keepdims=0>($a, #[2]) $y = Gemm<transB=1, alpha=0.5>($t, $w[3,4], $w[3]))",
    R"($y = Conv<strides=[(|1|2|3|)], dilations=[(|1|2|)], pads=[(|0|1|4|),(|0|2|)], (|
            group=1>($a, $w[3,4,3], $w[3])|group=2>($a, $w[6,2,2])|group=4>($a, $w[4,1,3])|))",
    R"($y = ConvTranspose<strides=[(|2|3|)], dilations=[(|1|2|)], pads=[(|0|1|),(|0|2|)],
            output_padding=[(|0|1|)], (|group=1>($a, $w[4,3,3], $w[3])|group=2>($a, $w[4,1,2])|))",
    R"($t = Unsqueeze($a, #[1]) $y = (|Conv|ConvTranspose|)<strides=[(|1|2|),(|1|2|)],
            pads=[1,0,(|0|1|),1]>($t, $w[1,1,2,3]))",
    R"($t = Unsqueeze($a, #[0,1]) $y = Conv<strides=[1,2,1], pads=[0,1,0,1,0,0]>($t, $w[2,1,2,2,2]))",
    R"($y = (|MaxPool<|AveragePool<count_include_pad=(|0|1|),|LpPool<|) kernel_shape=[(|2|3|)],
            strides=[(|1|2|3|)], pads=[(|0|1|),(|0|1|)], ceil_mode=(|0|1|)>($a))",
    R"($t = Unsqueeze($a, #[1])
       $y = (|Max|Average|)Pool<kernel_shape=[2,2], strides=[2,(|1|2|)], dilations=[1,(|1|2|)]>($t))",
    R"($y = Slice($a, (|#[1], #[-1], #[2], #[1]|#[0], #[99], #[2], #[2]|#[-1], #[0], #[2], #[-3]|)))",
    R"($t, $u = Split<axis=1, num_outputs=2>($a) $y = Mul($t, $u))",
    R"($y = Concat<axis=(|0|1|2|)>($a, $b, $a))",
    R"($y = Expand($a, #[2,1,1,1]))",
    R"($y = Pad<mode=(|"reflect"|"edge"|"wrap"|)>($a, #[0,1,(|0|3|),1,0,2]))",
    R"($t = Squeeze($w[1]) $y = Pad($a, #[0,1,-1,0,0,2], $t))",
    R"($y = Gather<axis=(|1|2|)>($a, #[0,-1,2,2]))",
    R"($t = Reshape(#[1,3,0,0,1,3], #[3,2]) $y = GatherND($a, $t))",
    R"($t = Reshape(#[1,3,0,0,1,3], #[3,2]) $u = GatherND($b, $t) $v = Mul($u, $w[3,1])
       $y = ScatterND<reduction=(|"none"|"add"|"mul"|"max"|"min"|)>($a, $t, $v))",
    R"($y, $t = TopK<axis=(|1|2|), largest=(|0|1|)>($a, #[3]))",
    R"($t = Unsqueeze($a, #[3]) $y = DFT<onesided=(|0|1|)>($t, "", #1))",
    R"($t = Unsqueeze($a, #[3]) $u = Unsqueeze($b, #[3]) $v = Concat<axis=3>($t, $u)
       $y = DFT<inverse=(|0|1|)>($v, "", #2))",
    R"($t = Reshape($a, #[1,-1,1]) $y = STFT($t, #(|3|8|), $w[8]))",
    R"($y = Resize<mode=(|"linear"|"nearest"|"cubic"|)>($a, "", "", #[2,4,9]))",
    R"($t = Transpose<perm=[2,1,0]>($a) $y = ReverseSequence($t, #[2,5,1,4]))",
    R"($t = Transpose<perm=[2,0,1]>($a) $y = (|
       RNN<hidden_size=2>($t, $w[1,2,4], $w[1,2,2])|
       GRU<hidden_size=2, direction="reverse">($t, $w[1,6,4], $w[1,6,2], $w[1,12])|
       LSTM<hidden_size=1, direction="bidirectional">($t, $w[2,4,4], $w[2,4,1])|))",
    R"($t = ReduceSum<keepdims=0>($a) $u = Less($t, @0.0)
       $y = If($u) <then_branch = g () => (float[] $p) { $p = Mul($a, $b) },
                    else_branch = g () => (float[] $q) { $q = Sin($a) }>)",
    R"($t, $y = Loop(#3, "", $a) <body = g (int64 $i, bool $c, float[] $h) =>
           (bool $d, float[] $n, float[] $s) {
         $d = Identity($c) $r = Gather<axis=2>($b, $i) $e = Unsqueeze($r, #[2]) $m = Mul($h, $e)
         $k = MatMul($w[4,4], $m) $n = Tanh($k) $s = Add($n, $h) }>)",
    R"($t = ReduceMean<keepdims=0>($b, #[2])
       $u, $y = Scan($t, $a) <num_scan_inputs=1, scan_input_axes=[2], scan_input_directions=[(|0|1|)],
           body = g (float[] $h, float[] $e) => (float[] $n, float[] $s) {
         $k = MatMul($h, $w[4,4]) $m = Add($k, $e) $n = Tanh($m) $s = Mul($n, $h) }>)",
};

class GraphWriter {
 public:
  explicit GraphWriter(unsigned seed) : random_(seed) {}

  // The first layer is the one given, so that a run of seeds meets them all.
  std::string write(std::size_t first_layer) {
    Names tensors{"x0", "x1"};
    std::string nodes = "shape = Shape(x0) size = Size(x0)\n", outputs;
    for (int layer = 0; layer < 3; ++layer) {
      const std::size_t kind = (layer == 0 ? first_layer : random_()) % std::size(kLayers);
      const std::string prefix = fmt::format("l{}_", layer);
      std::string text = expand(kLayers[kind] + std::string(kRefit), prefix);
      text = std::regex_replace(text, std::regex(prefix + "a\\b"), tensors.back());
      nodes += std::regex_replace(text, std::regex(prefix + "b\\b"), pick(tensors)) + "\n";
      outputs += fmt::format("{}float[] {}y", layer == 0 ? "" : ", ", prefix);
      tensors.push_back(prefix + "next");
    }
    return with_opset(26, fmt::format("g (float[B,4,L] x0, float[B,4,L] x1) => ({}) <{}> {{\n{}}}",
                                      outputs, constants_.substr(1), nodes));
  }

 private:
  // Repeats or cuts $y to the common shape, and adds an input so that no two elements tie.
  static constexpr char kRefit[] = R"(
      $flat = Reshape($y, #[-1]) $count = Size($y) $all = Range(#0, size, #1)
      $some = Mod($all, $count) $taken = Gather($flat, $some) $fitted = Reshape($taken, shape)
      $mixed = Add($fitted, x1) $next = Softsign($mixed))";

  std::string pick(const Names& choices) { return choices[random_() % choices.size()]; }

  static Names split(const std::string& text, const std::string& separator) {
    const std::regex pattern(separator);
    return {std::sregex_token_iterator(text.begin(), text.end(), pattern, -1), {}};
  }

  std::string constant(const std::string& type, const std::string& values) {
    std::string name = fmt::format("c{}", count_++);
    constants_ += fmt::format(", {} {} = {{{}}}", type, name, values);
    return name;
  }

  std::string weight(const std::string& shape) {
    int size = 1;
    for (const std::string& extent : split(shape, ",")) size *= std::stoi(extent);
    const std::vector<double> values = random_floats({size}, random_()).to_doubles();
    return constant("float[" + shape + "]", fmt::format("{:.4f}", fmt::join(values, ",")));
  }

  std::string expand(std::string text, const std::string& prefix) {
    const auto replace = [&](const char* pattern, const auto& replacement) {
      const std::regex regex(pattern);
      for (std::smatch match; std::regex_search(text, match, regex);) {
        text = match.prefix().str() + replacement(match[1].str()) + match.suffix().str();
      }
    };
    using Text = const std::string&;
    replace(R"(\(\|((?:(?!\(\|)[^])*?)\|\))", [&](Text list) { return pick(split(list, "\\|")); });
    replace(R"(\$w\[([\d,]+)\])", [&](Text shape) { return weight(shape); });
    replace(R"(@([-\d.]+))", [&](Text value) { return constant("float", value); });
    replace(R"(#(\d+))", [&](Text value) { return constant("int64", value); });
    replace(R"(#\[([-\d,]+)\])", [&](Text list) {
      return constant(fmt::format("int64[{}]", split(list, ",").size()), list);
    });
    return std::regex_replace(text, std::regex("\\$"), prefix);
  }

  std::mt19937 random_;
  std::string constants_;
  int count_ = 0;
};

void note_classes(const Graph& graph, std::set<std::string_view>& classes) {
  graph.any_node([&](const Node& node) {
    classes.insert(node.op.class_name());
    return false;
  });
}

// NNC_GRADIENT_ROUNDS asks for a longer run.
TEST(RandomGraphs, AgreeWithCentralDifferences) {
  const char* asked = std::getenv("NNC_GRADIENT_ROUNDS");
  const std::size_t graphs = std::size(kLayers) * (asked ? std::stoul(asked) : 2);
  std::set<std::string_view> classes;
  for (std::size_t seed = 0; seed < graphs; ++seed) {
    const std::string text = GraphWriter(seed).write(seed);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, text));
    const std::string problem = error_of([&] {
      const auto model = parse_model(text);
      const std::int64_t length = 5 + seed % 4;
      const Feeds feeds = random_feeds(*model, {}, {{"B", 2}, {"L", length}}, seed);
      note_classes(specialize(*model, {}, &feeds), classes);
      const Differences differences(model_bytes(text), feeds, float_tensors(*model));
      EXPECT_TRUE(differences.agree(seed % 3 == 0 ? Settings{{"no-optimize"}} : Settings()));
      EXPECT_TRUE(differences.agree({{"dim", "B=2..3"}, {"dim", "L=5..9"}})) << "with symbols";
    });
    EXPECT_EQ(problem, "no error");
  }
  std::istringstream floor(
      "Unary Elementwise Select Cast Reduce Softmax Normalize BiasScale MatMul FullyConnected Conv "
      "Pool Recurrent Reshape Transpose Slice Expand Windows Concat Pad Gather Scatter TopK "
      "Cumulative Fourier If Loop");
  for (std::string name; floor >> name;) {
    EXPECT_TRUE(classes.contains(name)) << "no graph holds a " << name;
  }
}

}  // namespace
}  // namespace nnc::test
