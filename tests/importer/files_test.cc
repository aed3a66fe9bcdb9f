// What only a file can hold: stored tensors, external data, and things that are no model.
#include "io/files.h"

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "importers/load.h"
#include "importers/onnx/data_proto.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

namespace fs = std::filesystem;
using ::testing::IsSubstring;

onnx::ModelProto to_proto(const std::string& text) {
  onnx::ModelProto proto;
  proto.ParseFromString(model_bytes(text));
  return proto;
}

onnx::ModelProto model_with_weights() {
  return to_proto("g () => (float[2] y) <float[2] w = {1, 2}> { y = Identity(w) }");
}

onnx::TensorProto& weights_of(onnx::ModelProto& model) {
  return *model.mutable_graph()->mutable_initializer(0);
}

std::shared_ptr<const Model> import(const onnx::ModelProto& proto) {
  return std::make_shared<const Model>(load_model_bytes(proto.SerializeAsString()));
}

TEST(Files, ForeignFormatsAreCalledWhatTheyAre) {
  const std::pair<std::string, const char*> files[] = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\n<!DOCTYPE html><html>", "web page"},
      {"PK\x03\x04 archive/data.pkl", "PyTorch"},
      {std::string("\x1c\0\0\0TFL3\x14", 9), "TFLite model is damaged"},
  };
  for (const auto& file : files) {
    EXPECT_PRED_FORMAT2(IsSubstring, file.second, error_of([&] { load_model_bytes(file.first); }));
  }
}

TEST(Files, EveryTruncationIsRefused) {
  const std::string bytes =
      model_bytes(R"(<ir_version: 10, opset_import: ["" : 21]> g (float x) => (y) { y = Abs(x) })");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(load_model_bytes(bytes.substr(0, size)), Error) << size;
  }
}

TEST(Files, ErrorsNameTheFile) {
  const TempDir dir;
  EXPECT_PRED_FORMAT2(IsSubstring, "absent.onnx: cannot open",
                      error_of([&] { load_model(dir / "absent.onnx"); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "folder", error_of([&] { load_model(dir.path()); }));
}

TEST(Files, AFileWithoutItsSignatureIsJudgedByItsName) {
  const TempDir dir;
  write_file(dir / "model.tflite", "damaged");
  EXPECT_PRED_FORMAT2(IsSubstring, "does not start as .tflite models do",
                      error_of([&] { load_model(dir / "model.tflite"); }));
}

TEST(StoredTensors, MustFitTheirShape) {
  const std::pair<Extents, const char*> shapes[] = {
      {{3}, "needs 12 bytes of data, but has 8"},
      {{-2}, "negative"},
      {{1LL << 40, 1LL << 40}, "overflows"},
      {{1LL << 40}, "--max-memory"},
  };
  for (const auto& [extents, expected] : shapes) {
    onnx::ModelProto model = model_with_weights();
    weights_of(model).mutable_dims()->Assign(extents.begin(), extents.end());
    const std::string message = error_of([&] { import(model); });
    EXPECT_PRED_FORMAT2(IsSubstring, "initializer 'w'", message);
    EXPECT_PRED_FORMAT2(IsSubstring, expected, message);
  }
}

TEST(StoredTensors, SparseOnesBecomeDense) {
  onnx::ModelProto model = model_with_weights();
  auto& sparse = *model.mutable_graph()->add_sparse_initializer();
  *sparse.mutable_values() = weights_of(model);
  model.mutable_graph()->clear_initializer();
  sparse.add_dims(2);
  sparse.add_dims(2);
  const auto set_indices = [&](const Tensor& indices) {
    sparse.mutable_indices()->ParseFromString(serialize_onnx_data(indices));
  };

  set_indices(int64s({2}, {1, 2}));
  EXPECT_TRUE(matches(run(import(model))[0], floats({2, 2}, {0, 1, 2, 0})));
  set_indices(int64s({2, 2}, {0, 0, 1, 1}));
  EXPECT_TRUE(matches(run(import(model))[0], floats({2, 2}, {1, 0, 0, 2})));
  for (const DType narrow : {DType::int8, DType::int16, DType::int32}) {
    set_indices(Tensor::from_integers(narrow, {2}, Extents{0, 2}));
    EXPECT_TRUE(matches(run(import(model))[0], floats({2, 2}, {1, 0, 2, 0})));
  }
  set_indices(int64s({2}, {1, 4}));
  EXPECT_PRED_FORMAT2(IsSubstring, "sparse index 4", error_of([&] { import(model); }));
}

TEST(StoredTensors, TheLastOfOneNameCounts) {
  const char* text = "g () => (y) <float[1] w = {1}, float[2] w = {2, 3}> { y = Identity(w) }";
  EXPECT_TRUE(matches(run(text)[0], floats({2}, {2, 3})));
}

TEST(StoredTensors, RoundTripInEveryType) {
#define NNC_LIST(name, ...) DType::name,
  for (const DType dtype : {NNC_DTYPES(NNC_LIST)}) {
    const double low = category(dtype) == Category::signed_integer ? -2 : 0;
    const Tensor tensor =
        dtype == DType::string
            ? Tensor::from_strings({2}, {"\xff", {'\0'}})
            : Tensor::from_doubles(dtype, {5}, std::vector<double>{1, low, 1, 1, low});
    const NamedData read = parse_onnx_data(serialize_onnx_data(tensor, {.name = "t"}));
    EXPECT_EQ(read.name, "t");
    EXPECT_TRUE(same_contents(read.data.tensor(), tensor)) << to_string(dtype);
  }
#undef NNC_LIST
}

TEST(StoredTensors, SequencesAndOptionalsRoundTrip) {
  const Data sequence = Data::sequence({floats({1}, {1}), floats({2}, {2, 3})});
  const std::pair<Data, Declaration> cases[] = {
      {sequence, {.structure = Structure::sequence}},
      {sequence, {.structure = Structure::sequence, .optional = true}},
      {floats({}, {4}), {.optional = true}},
      {Data(), {.optional = true}},
  };
  for (const auto& [data, declared] : cases) {
    EXPECT_TRUE(matches(parse_onnx_data(serialize_onnx_data(data, declared), declared).data, data));
  }
}

class ExternalData : public ::testing::Test {
 protected:
  ExternalData() {
    fs::create_directories(dir_ / "model/data");
    const float values[] = {5, 6, 7};
    const std::string bytes(reinterpret_cast<const char*>(values), sizeof values);
    write_file(dir_ / "model/data/w.bin", bytes);
    write_file(dir_ / "model/unaligned.bin", "x" + bytes);
    write_file(dir_ / "outside.bin", bytes);
  }

  static onnx::ModelProto stored_at(const std::string& location, const std::string& offset = "0",
                                    const std::string& length = "8") {
    onnx::ModelProto model = model_with_weights();
    weights_of(model).clear_float_data();
    weights_of(model).set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", location), {"offset", offset}, {"length", length}}) {
      auto& entry = *weights_of(model).add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return model;
  }

  Data run_file(const std::string& name) const {
    return run(std::make_shared<const Model>(load_model(dir_ / name)))[0];
  }

  Data load(const std::string& location, const std::string& offset = "0",
            const std::string& length = "8") const {
    write_file(dir_ / "model/m.onnx", stored_at(location, offset, length).SerializeAsString());
    return run_file("model/m.onnx");
  }

  const TempDir dir_;
};

TEST_F(ExternalData, IsReadAtItsOffset) {
  EXPECT_TRUE(matches(load("data/w.bin", "4"), floats({2}, {6, 7})));
  EXPECT_TRUE(matches(load("unaligned.bin", "1"), floats({2}, {5, 6})));
}

TEST_F(ExternalData, StaysInsideTheFolder) {
  fs::create_symlink(dir_ / "outside.bin", dir_ / "model/link.bin");
  fs::create_directory_symlink(dir_.path(), dir_ / "model/up");
  const std::vector<std::string> locations = {"../outside.bin", "data/../../outside.bin",
                                              dir_ / "outside.bin", "link.bin", "up/outside.bin"};
  for (const std::string& location : locations) {
    EXPECT_PRED_FORMAT2(IsSubstring, "outside the model's", error_of([&] { load(location); }));
  }
}

TEST_F(ExternalData, MayHaveALengthOfZero) {
  EXPECT_TRUE(matches(load("data/w.bin", "4", "0"), floats({2}, {6, 7})));
  onnx::ModelProto empty = stored_at("gone.bin", "0", "0");
  weights_of(empty).set_dims(0, 0);
  EXPECT_TRUE(matches(run(import(empty))[0], floats({0}, {})));
}

TEST_F(ExternalData, MayLieAmongTheBlobsOfAHuggingFaceCache) {
  const std::string repository = "hub/models--a--b/";
  const std::string snapshot = repository + "snapshots/1/onnx/";
  for (const auto& folder :
       std::vector<std::string>{snapshot, repository + "blobs", "hub/blobs/11", "hub/blobs/22"}) {
    fs::create_directories(dir_ / folder);
  }
  write_file(dir_ / "hub/blobs/11/m", stored_at("w.bin").SerializeAsString());
  fs::create_symlink("../../blobs/11/m", dir_ / (repository + "blobs/m"));
  fs::create_symlink("../../../blobs/m", dir_ / (snapshot + "m.onnx"));
  fs::create_symlink("../../../blobs/w", dir_ / (snapshot + "w.bin"));
  const std::string blob = dir_ / (repository + "blobs/w");

  fs::copy(dir_ / "outside.bin", blob);
  EXPECT_TRUE(matches(run_file(snapshot + "m.onnx"), floats({2}, {5, 6})));
  fs::rename(blob, dir_ / "hub/blobs/22/w");
  fs::create_symlink("../../blobs/22/w", blob);
  EXPECT_TRUE(matches(run_file(snapshot + "m.onnx"), floats({2}, {5, 6})));
  fs::remove(blob);
  fs::create_symlink(dir_ / "outside.bin", blob);
  EXPECT_PRED_FORMAT2(IsSubstring, "outside the model's",
                      error_of([&] { run_file(snapshot + "m.onnx"); }));
}

TEST_F(ExternalData, MustBeThere) {
  EXPECT_PRED_FORMAT2(IsSubstring, "'gone.bin'", error_of([&] { load("gone.bin"); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "the file has 12", error_of([&] { load("data/w.bin", "8"); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "a number", error_of([&] { load("data/w.bin", "-4"); }));
}

TEST(Manual, ListsTodaysOperators) {
  EXPECT_EQ(read_file(source_dir() + "/docs/operators.md"), operator_manual())
      << "run `make operators`";
}

}  // namespace
}  // namespace nnc::test
