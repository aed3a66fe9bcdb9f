// Generated code on other processors. `make test-cross` runs this, and installs what it needs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "driver/checking/test_case.h"
#include "importers/load.h"
#include "io/files.h"
#include "soft_backend/soft_backend.h"
#include "tests/generated/delicate_model.h"
#include "tests/generated/integer_model.h"
#include "tests/generated/narrow_model.h"
#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class PortableKernels final : public Backend {
 public:
  const KernelSet& kernels() const override { return KernelSet::portable(); }
  std::unique_ptr<Executable> load(const Program& program) const override {
    return make_executor(program);
  }
};

std::shared_ptr<const Session> load_session(const std::string& path) {
  return std::make_shared<const Session>(std::make_shared<const Model>(load_model(path)), Options{},
                                         std::make_shared<const PortableKernels>());
}

// Builds many programs into one aarch64 executable, and compares each with the interpreter.
class Aarch64 : public testing::Test, protected Workshop {
 protected:
  void add(const std::string& title, const PlannedRun& run) {
    const std::string name = fmt::format("m{}", cases_.size());
    const GeneratedCode code =
        generate_code(*run.program, {.name = name, .with_main = true, .kernel_folder = "kernels"});
    make_directories(*this / "kernels");
    for (const GeneratedFile& file : code.sources) write_file(*this / file.path, file.contents);
    write_file(*this / code.params_path(), code.params.bytes());

    make_directories(*this / name);
    std::vector<Tensor> inputs;
    for (const Port& port : run.program->signature.inputs) {
      if (port.count == 0) continue;
      // State that a model keeps inside itself has no feed, and starts at zero.
      const Type& type = run.program->inputs[port.first];
      const Data data = run.feeds.contains(port.name)
                            ? run.feeds.at(port.name)
                            : Data(Tensor(type.dtype, to_extents(type.shape)));
      for (const Tensor& tensor : data.tensors) {
        write_file(*this / fmt::format("{}/input_{}.bin", name, inputs.size()),
                   {reinterpret_cast<const char*>(tensor.data()),
                    static_cast<std::size_t>(tensor.byte_size())});
        inputs.push_back(tensor);
      }
    }
    cases_.push_back({title, name, execute(*run.program, inputs)});
  }

  void run_all(const Words& compiler, const Tolerance& tolerance = {},
               const std::string& processor = "max") const {
    ASSERT_FALSE(cases_.empty());
    const std::string program = build_all(compiler);
    for (const auto& [title, name, outputs] : cases_) {
      must_run({"qemu-aarch64", "-cpu", processor, program, name, *this / (name + ".params"),
                *this / name, *this / name});
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const std::string bytes = read_file(*this / fmt::format("{}/output_{}.bin", name, i));
        ASSERT_EQ(std::ssize(bytes), outputs[i].byte_size()) << title;
        Tensor actual(outputs[i].dtype(), outputs[i].extents());
        std::memcpy(actual.data(), bytes.data(), bytes.size());
        EXPECT_EQ(compare(actual, outputs[i], tolerance).difference, "")
            << title << ", output " << i;
      }
    }
  }

 private:
  struct Case {
    std::string title;
    std::string name;
    std::vector<Tensor> outputs;
  };

  // Its first argument picks the model whose main() gets the rest.
  std::string build_all(const Words& compiler) const {
    std::string includes, dispatch;
    for (const Case& each : cases_) {
      includes += fmt::format(
          "#include \"{0}.cc\"\n#define main {0}_main\n#include \"{0}_main.cc\"\n#undef main\n",
          each.name);
      dispatch += fmt::format(
          "if (std::strcmp(argv[1], \"{0}\") == 0) return {0}_main(argc - 1, argv + 1);\n",
          each.name);
    }
    write_file(*this / "all.cc", includes + "static_assert(NNC_LANES == 4);\n" +
                                     "int main(int argc, char** argv) {\n" + dispatch +
                                     "return 2;\n}\n");
    return build(compiler + Words{"-static"} + strict_flags(), {"all.cc"});
  }

  std::vector<Case> cases_;
};

// Each kernel that a case calls, with each scalar function that it is given.
std::set<std::string> features_of(const Program& program) {
  std::set<std::string> features;
  for_each_step(program.steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    if (call == nullptr) return;
    features.insert(call->kernel->name);
    for (const Argument& argument : call->arguments) {
      for (const Argument::Value& value : argument.values) {
        const Fn* const fn = std::get_if<Fn>(&value);
        if (fn != nullptr) features.insert(fmt::format("{} {}", call->kernel->name, *fn));
      }
    }
  });
  return features;
}

TEST_F(Aarch64, EveryKernelThatTheCasesReachMatchesTheInterpreter) {
  Words folders = {onnx_suite_dir()};
  // The samples go first, since their tensors are large enough to fill vectors and tiles.
  if (shared_dir()) folders.insert(folders.begin(), *shared_dir());
  std::set<std::string> covered;
  for (const std::string& folder : folders) {
    for (const std::string& directory : find_cases(folder)) {
      const std::vector<PlannedRun> runs = plan_case(directory, load_session);
      if (runs.empty() || runs[0].program->strings) continue;  // its files would need indices
      const std::size_t before = covered.size();
      covered.merge(features_of(*runs[0].program));
      if (covered.size() > before) add(directory, runs[0]);
    }
  }

  std::vector<double> frame(576);
  for (std::size_t i = 0; i < frame.size(); ++i) frame[i] = static_cast<double>(i % 37) / 74 - 0.25;
  const Feeds feeds = {{"input", Tensor::from_doubles(DType::float32, {1, 576}, frame)},
                       {"state", Tensor(DType::float32, {2, 1, 128})},
                       {"sr", Tensor::scalar(DType::int64, 16000)}};
  add("Silero VAD", {feeds, load_session(silero_vad_model())->specialize_for(feeds)});
  run_all({"aarch64-linux-gnu-g++", "-O2"});
}

TEST_F(Aarch64, FastMathChangesNoFunction) {
  const Feeds feeds = delicate_feeds();
  add("delicate",
      {feeds, load_session(save_model("delicate", delicate_model()))->specialize_for(feeds)});
  run_all({"aarch64-linux-gnu-g++", "-Ofast"}, kDelicateTolerance);
  run_all({"clang++", "--target=aarch64-linux-gnu", "-Ofast"}, kDelicateTolerance);
}

TEST_F(Aarch64, IntegerProductsAreExactWithAndWithoutDotProducts) {
  const Feeds feeds = integer_feeds();
  add("integers",
      {feeds, load_session(save_model("integers", integer_model()))->specialize_for(feeds)});
  for (const char* processor : {"cortex-a53", "max"}) {
    run_all({"aarch64-linux-gnu-g++", "-O2"}, {0, 0}, processor);
  }
}

TEST_F(Aarch64, NarrowWeightsMatchWithAndWithoutDotProducts) {
  const Session session(parse_model(narrow_model()), narrow_options(DType::int8),
                        std::make_shared<const PortableKernels>());
  add("narrow", {narrow_feeds(), session.specialize_for(narrow_feeds())});
  for (const char* processor : {"cortex-a53", "max"}) {
    run_all({"aarch64-linux-gnu-g++", "-O2"}, kNarrowTolerance, processor);
  }
}

// What nnc says on an emulated processor, of a product on float16 weights.
ProcessResult multiply_on(const std::string& processor, const Words& flags = {}) {
  const Workshop workshop;
  const std::string model = workshop.save_model("product", R"(
    product (float[1, 1] x) => (float[] y) <float[1, 4] w = {1.5, 2.5, 0, 1}> { y = MatMul(x, w) })");
  return run_process(Words{"env", "XDG_CACHE_HOME=" + workshop.path(), "qemu-x86_64", "-cpu",
                           processor, nnc_binary(), "run", model, "-i", "x=[[5]]", "--weights",
                           "f16"} +
                     flags);
}

TEST(X86, ASetOfKernelsNeedsEachFeatureThatItIsBuiltWith) {
  if (std::ranges::count(available_isas(), "avx2") == 0) GTEST_SKIP() << "needs AVX2";
  for (const char* feature : {"f16c", "fma", "avx2", "popcnt"}) {
    const std::string processor = fmt::format("Haswell,-{}", feature);
    EXPECT_THAT(multiply_on(processor).output, HasSubstr("12.5")) << processor;
    EXPECT_THAT(multiply_on(processor, {"--isa", "avx2"}).errors, HasSubstr("(baseline)"))
        << processor;
  }
}

TEST(X86, AndNoOtherInEitherBackend) {
  if (std::ranges::count(available_isas(), "avx2") == 0) GTEST_SKIP() << "needs AVX2";
  for (const char* backend : {"interpreter", "cpp"}) {
    const ProcessResult result =
        multiply_on("IvyBridge,+avx2,+fma", {"--isa", "avx2", "--backend", backend});
    EXPECT_THAT(result.output, HasSubstr("12.5")) << result.errors;
  }
}

TEST(CortexM, SileroVadLinksWithNoHeap) {
  const Workshop workshop;
  workshop.generate(silero_vad_model(), "vad", silero_flags() + Words{"--embed-params"});
  write_file(workshop / "main.cc", R"(
    #include "vad.h"
    vad::Params params;
    vad::Model model(params);
    float frame[512], speech;
    extern "C" void reset_handler() {
      while (model.run({frame}, {&speech}) == vad::Status::ok) {}
    }
  )");
  const std::string image = workshop.build(
      Words{"arm-none-eabi-g++", "-O2", "-mcpu=cortex-m7", "-mthumb", "-mfloat-abi=hard",
            "--specs=nano.specs", "-nostartfiles", "-Wl,--entry=reset_handler"} +
          strict_flags(),
      {"main.cc", "vad.cc"}, "vad.elf");
  // No stubs for system calls were linked, so the link itself shows that none is needed.
  const std::string symbols = must_run({"arm-none-eabi-nm", "--demangle", "--defined-only", image});
  EXPECT_THAT(symbols, HasSubstr("vad::Model::run"));
  for (const char* heap : {"malloc", "sbrk", "operator new"}) {
    EXPECT_THAT(symbols, Not(HasSubstr(heap)));
  }
}

}  // namespace
}  // namespace nnc::test
