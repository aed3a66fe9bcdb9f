// Large tensors are read from where they lie in a model, and Protobuf parses what is around them.
#include <onnx/onnx_pb.h>

#include <fstream>

#include "importers/load.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

constexpr int kCount = 1100;

std::string numbers_from(int first) {
  std::string text = std::to_string(first);
  for (int i = 1; i < kCount; ++i) text += fmt::format(", {}", first + i);
  return text;
}

// With such a tensor as an initializer, as an attribute, and as both inside a branch.
std::string model_with_large_tensors() {
  return model_bytes(fmt::format(R"(
      g (bool c) => (y) <float[{0}] a = {{{1}}}> {{
        b = Constant<value = float[{0}] {{{2}}}>()
        inner = If(c) <
          then_branch = t () => (float[{0}] u) <float[{0}] d = {{{3}}}> {{
            e = Constant<value = float[{0}] {{{4}}}>()
            u = Add(d, e)
          }},
          else_branch = f () => (float[{0}] v) {{ v = Identity(a) }}>
        y = Sum(a, b, inner)
      }})",
                                 kCount, numbers_from(1), numbers_from(20), numbers_from(300),
                                 numbers_from(4000)));
}

TEST(ModelParser, FindsLargeTensorsWhereverTheyAre) {
  const auto model = std::make_shared<const Model>(load_model_bytes(model_with_large_tensors()));
  std::vector<double> expected(kCount);
  for (int i = 0; i < kCount; ++i) expected[i] = 4321 + 4 * i;
  EXPECT_TRUE(matches(run(model, {{"c", Tensor::scalar(DType::boolean, 1)}})[0],
                      floats({kCount}, expected), 0));
}

TEST(ModelParser, RefusesAModelThatIsCutShort) {
  const std::string bytes = model_with_large_tensors();
  for (std::size_t size = 1; size < bytes.size(); size += 211) {
    EXPECT_THROW(load_model_bytes(bytes.substr(0, size)), Error) << size;
  }
}

TEST(ModelParser, FourBitElementsStayPackedInALargeFile) {
  constexpr std::int64_t kBytes = 40'000;
  onnx::ModelProto proto;
  proto.ParseFromString(model_bytes(R"(
      g (int64[2] i) => (y) <int4[1] w = {0}> { picked = Gather(w, i) y = Cast<to = 1>(picked) })"));
  onnx::TensorProto& weights = *proto.mutable_graph()->mutable_initializer(0);
  weights.clear_int32_data();
  weights.set_dims(0, 2 * kBytes);
  weights.set_raw_data(std::string(kBytes - 1, 0) + "\xd5");
  proto.set_doc_string(std::string(8 << 20, ' '));
  const TempDir dir;
  std::ofstream(dir / "model.onnx", std::ios::binary) << proto.SerializeAsString();

  const auto model = std::make_shared<const Model>(load_model(dir / "model.onnx"));
  EXPECT_TRUE(model->graph.nodes().front()->inputs[0]->constant->source());
  EXPECT_TRUE(matches(run(model, {{"i", int64s({2}, {-2, -1})}})[0], floats({2}, {5, -3})));
}

}  // namespace
}  // namespace nnc::test
