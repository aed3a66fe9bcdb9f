// Decoders whose float32 weights would fit 16 bits.
#include "interpreter/runner.h"
#include "runtime/tensor_source.h"
#include "tests/attention/support.h"

namespace nnc::test {
namespace {

constexpr std::int64_t kWords = 4099, kFeatures = 64;

// Its last layer multiplies by the table of embeddings.
constexpr const char* kTiedDecoder = R"(
  g (int64[1, 1, n] tokens, float[1, 1, P, 64] past, float[4099, 64] table) => (logits, present) {
    x = Gather(table, tokens)
    present = Concat<axis = 2>(past, x)
    y = Attention(x, present, present)
    columns = Transpose(table)
    logits = MatMul(y, columns)
  })";

// Bytes that can be read in parts, as those of a large file are.
class InParts final : public TensorSource {
 public:
  InParts(Tensor whole, std::int64_t offset, std::int64_t size)
      : TensorSource(fmt::format("{} {} {}", whole.identity(), offset, size)),
        whole_(std::move(whole)),
        offset_(offset),
        size_(size) {}

  Tensor read() const override {
    return Tensor::borrow(DType::uint8, {size_}, whole_.data() + offset_).clone();
  }
  std::optional<Tensor> part(std::int64_t offset, std::int64_t size) const override {
    const auto source = std::make_shared<InParts>(whole_, offset_ + offset, size);
    return Tensor::deferred(DType::uint8, {size}, source);
  }

 private:
  Tensor whole_;
  std::int64_t offset_, size_;
};

// Sixteenths, which both types hold, and then one other number.
Tensor table_ending_in(float last, bool is_deferred) {
  Tensor table(DType::float32, {kWords, kFeatures});
  for (int i = 0; float& weight : table.as<float>())
    weight = static_cast<float>(i++ % 31 - 15) / 16;
  table.as<float>().back() = last;
  if (!is_deferred) return table;
  return Tensor::deferred(DType::float32, table.extents(),
                          std::make_shared<InParts>(table, 0, table.byte_size()));
}

std::int64_t bytes_of_weights(const Program& program) {
  std::int64_t bytes = 0;
  for (const Tensor& constant : program.constants) bytes += constant.byte_size();
  return bytes;
}

TEST(Decoder, HoldsItsWeightsInSixteenBitsOnlyIfNoneChanges) {
  const int in_float16 = available_isas().size() > 1 ? 2 : 4;
  const std::pair<float, int> bytes_for_last_weight[] = {
      {0x1.02p-100F, 2}, {0x1.004p0F, in_float16}, {0x1.ff8p-15F, in_float16},
      {0x1.ffcp-15F, 4}, {0x1.004p16F, 4},         {0x1.002p0F, 4}};
  const auto model = parse_model(with_opset(23, kTiedDecoder));
  for (int turn = 0; const auto& [last, bytes] : bytes_for_last_weight) {
    SCOPED_TRACE(last);
    const Tensor table = table_ending_in(last, /*is_deferred=*/turn++ % 2 == 1);
    Runner runner(std::make_shared<const Session>(model, Options{.frozen = {{"table", table}}}));
    for (const Extents& tokens : {Extents{7, kWords - 1}, {kWords - 1}}) {
      Feeds feeds = {{"tokens", int64s({1, 1, std::ssize(tokens)}, tokens)},
                     {"past", random_floats({1, 1, tokens.size() == 1 ? 2 : 0, kFeatures})}};
      const std::vector<Data>& actual = runner.run(feeds);
      EXPECT_EQ(bytes_of_weights(runner.program()) / table.size(), bytes);
      EXPECT_EQ(actual[1].tensor().as<float>().back(), last);
      feeds["table"] = table_ending_in(last, /*is_deferred=*/false);
      EXPECT_TRUE(matches(actual[0], run(model, feeds)[0]));
    }
  }
}

TEST(Decoder, KeepsFloat32InGeneratedCode) {
  const Options options{.dims = {{"n", {1, 1}}, {"P", {0, 4}}},
                        .frozen = {{"table", table_ending_in(1, /*is_deferred=*/false)}}};
  const Program program = program_for(with_opset(23, kTiedDecoder), options);
  EXPECT_EQ(bytes_of_weights(program) / (kWords * kFeatures), 4);
}

}  // namespace
}  // namespace nnc::test
