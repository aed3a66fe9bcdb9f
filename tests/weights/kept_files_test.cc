// The weights of a large file stay in it, and a session outlasts what happens to that file.
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <fstream>

#include "importers/load.h"
#include "interpreter/runner.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

namespace fs = std::filesystem;
using ::testing::IsSubstring;

constexpr std::int64_t kWidth = 200, kWords = 1403;
// Enough to make a file a large one. No run reads it.
constexpr std::int64_t kFillerBytes = 8 << 20;

// An embedding, a layer whose scale goes into its weights, and a head that is tied to the table.
// Beside them, a row for each position.
constexpr const char* kLayers = R"(
    g (int64[N] ids) => (y) <float scale = {0.3}, int64[1] first = {0}> {
      count = Shape(ids)
      positions = Slice(w, first, count)
      x = Gather(table, ids)
      product = MatMul(x, w)
      h = Mul(product, scale)
      head = Transpose(table)
      y = MatMul(h, head)
    })";

enum class Place { raw_data, float_data, beside };

class KeptFiles : public ::testing::TestWithParam<Place> {
 protected:
  KeptFiles() {
    onnx::ModelProto proto;
    proto.ParseFromString(model_bytes(kLayers));
    onnx::ModelProto all_inline = proto;
    std::string beside(kFillerBytes + 1, 0);  // so that no float is aligned
    for (const auto& [name, rows] : {std::pair("table", kWords), std::pair("w", kWidth)}) {
      const Tensor weights = random_floats({rows, kWidth}, rows);
      add(proto, name, weights, GetParam(), beside);
      add(all_inline, name, weights, Place::raw_data, beside);
    }
    if (GetParam() != Place::beside) proto.set_doc_string(beside);
    std::ofstream(dir_ / "model.onnx", std::ios::binary) << proto.SerializeAsString();
    std::ofstream(dir_ / "weights.bin", std::ios::binary) << beside;
    in_memory_ = std::make_shared<const Model>(load_model_bytes(all_inline.SerializeAsString()));
    session_ = std::make_shared<const Session>(
        std::make_shared<const Model>(load_model(dir_ / "model.onnx")));
  }

  static void add(onnx::ModelProto& model, const std::string& name, const Tensor& weights,
                  Place place, std::string& beside) {
    onnx::TensorProto& proto = *model.mutable_graph()->add_initializer();
    proto.set_name(name);
    proto.set_data_type(onnx::TensorProto::FLOAT);
    proto.mutable_dims()->Assign(weights.extents().begin(), weights.extents().end());
    const std::string bytes(weights.as<char>().data(), weights.byte_size());
    if (place == Place::raw_data) return proto.set_raw_data(bytes);
    if (place == Place::float_data) {
      return proto.mutable_float_data()->Assign(weights.as<float>().begin(),
                                                weights.as<float>().end());
    }
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", std::string("weights.bin")),
                                     std::pair("offset", std::to_string(beside.size()))}) {
      proto.add_external_data()->set_key(key);
      proto.mutable_external_data()->rbegin()->set_value(value);
    }
    beside += bytes;
  }

  static Feeds words(std::int64_t count) {
    return {{"ids", int64s({count}, Extents(count, kWords - count))}};
  }
  void expect_right(const Feeds& feeds) const {
    EXPECT_TRUE(matches(Runner(session_).run(feeds)[0], run(in_memory_, feeds)[0], 0));
  }

  std::string file() const {
    return dir_ / (GetParam() == Place::beside ? "weights.bin" : "model.onnx");
  }
  void write_over_file() const {
    const std::string other(fs::file_size(file()), 'x');
    const auto written = fs::last_write_time(file());
    std::ofstream(file(), std::ios::binary) << other;
    fs::last_write_time(file(), written + std::chrono::seconds(1));
  }

  TempDir dir_;
  std::shared_ptr<const Model> in_memory_;
  std::shared_ptr<const Session> session_;
};

TEST_P(KeptFiles, ProgramsShareOneCopyOfEachWeight) {
  for (const auto& value : session_->model().graph.values()) {
    if (value->constant && value->constant->size() > 1) {
      EXPECT_TRUE(value->constant->source()) << value->name;
    }
  }
  const auto places = [](const Program& program) {
    std::set<const void*> found;
    for (const Tensor& constant : program.constants) {
      if (constant.size() > kWidth) found.insert(constant.data());
    }
    return found;
  };
  const auto first = session_->specialize_for(words(1));
  EXPECT_EQ(places(*first).size(), 2) << "the table is stored only as the head's panels";
  EXPECT_EQ(places(*session_->specialize_for(words(2))), places(*first));
  EXPECT_EQ(places(*session_->with_options({})->specialize_for(words(3))), places(*first));
  expect_right(words(2));
}

TEST_P(KeptFiles, AnEmbeddingIsReadFromTheHeadThatItIsTiedTo) {
  const Feeds feeds{{"ids", int64s({3}, {17, -1, 0})}};
  const auto embedding = session_->with_options({.outputs = {"x"}});  // which has no head
  const auto both = session_->with_options({.outputs = {"x", "y"}});
  EXPECT_TRUE(matches(Runner(both).run(feeds)[0], Runner(embedding).run(feeds)[0], 0));
  EXPECT_PRED_FORMAT2(IsSubstring, "out of range", error_of([&] {
                        Runner(session_).run({{"ids", int64s({1}, {kWords})}});
                      }));
}

TEST_P(KeptFiles, ADeletedFileIsStillRead) {
  fs::remove(file());
  expect_right(words(1));
}

TEST_P(KeptFiles, AFileMayBeWrittenOverBeforeTheFirstRun) {
  write_over_file();
  expect_right(words(1));
}

TEST_P(KeptFiles, ANewShapeNeedsNoFile) {
  expect_right(words(1));
  fs::resize_file(file(), 0);
  expect_right(words(3));
}

TEST_P(KeptFiles, ALongerInputTakesMoreRowsOfATableWithoutItsFile) {
  const Options options{.outputs = {"positions"}};
  Runner runner(session_->with_options(options));
  runner.run(words(2));
  fs::resize_file(file(), 0);
  for (const std::int64_t count : {5, 50, 100}) {
    EXPECT_TRUE(matches(runner.run(words(count))[0], run(in_memory_, words(count), options)[0], 0));
  }
}

TEST_P(KeptFiles, PackingAnewFromAChangedFileIsAnError) {
  expect_right(words(1));
  const auto narrow = session_->with_options({.weights = DType::float16});
  const auto run_narrow = [&] { Runner(narrow).run(words(1)); };
  write_over_file();
  EXPECT_PRED_FORMAT2(IsSubstring, "has changed since the model was loaded", error_of(run_narrow));
  fs::resize_file(file(), 0);
  EXPECT_PRED_FORMAT2(IsSubstring, file(), error_of(run_narrow));
}

INSTANTIATE_TEST_SUITE_P(Weights, KeptFiles,
                         ::testing::Values(Place::raw_data, Place::float_data, Place::beside));

}  // namespace
}  // namespace nnc::test
