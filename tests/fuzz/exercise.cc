#include "tests/fuzz/exercise.h"

#include <onnx/onnx_pb.h>

#include <cstring>

#include "core/analysis/dot_dump.h"
#include "core/lowering/emitter.h"
#include "importers/load.h"
#include "interpreter/runner.h"
#include "soft_backend/soft_backend.h"

namespace nnc::test {
namespace {

constexpr Limits kSmallLimits{.max_memory = 1 << 18,
                              .max_nesting = 8,
                              .max_nodes = 2000,
                              .max_unroll = 32,
                              .max_fold = 1 << 22,
                              .max_iterations = 64};

// Reads one number as a series of choices. Zero picks the first of each.
class Choices {
 public:
  explicit Choices(std::uint64_t number) : rest_(number) {}

  std::size_t below(std::size_t count) { return std::exchange(rest_, rest_ / count) % count; }

  template <class T>
  T among(const std::vector<T>& values) {
    return values[below(values.size())];
  }

 private:
  std::uint64_t rest_;
};

bool is_accepted(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw;
    return false;
  }
}

Options choose_options(Choices& choices) {
  using enum RecurrentForm;
  return {.optimize = choices.below(4) != 3,
          .recurrent = choices.among<RecurrentForm>({fused, loop, unrolled, primitive}),
          .weights =
              choices.among<DType>({DType::float32, DType::float16, DType::bfloat16, DType::int8}),
          .gemm = choices.below(4) == 3 ? GemmProvider::openblas : GemmProvider::automatic,
          .limits = kSmallLimits};
}

std::uint64_t number_of_choices(std::string_view bytes) {
  onnx::ModelProto proto;
  if (proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return proto.model_version();
  std::uint64_t number = 0;
  const std::size_t count = std::min(bytes.size(), sizeof number);
  std::memcpy(&number, bytes.end() - count, count);
  return number;
}

// An input is its default, or else zeros.
Feeds feeds_for(const Model& model) {
  Feeds feeds;
  for (const Declaration& input : model.inputs) {
    if (input.default_value) {
      feeds[input.name] = *input.default_value;
      continue;
    }
    Extents extents;
    std::int64_t room = 1 << 15;  // in elements
    for (const Dim& dim : input.shape.value_or(Shape{})) {
      extents.push_back(dim.is_constant() && dim.value() <= room ? dim.value() : 2);
      room /= std::max<std::int64_t>(extents.back(), 1);
    }
    extents.resize(std::min<std::size_t>(extents.size(), 6));
    const Tensor zeros(input.dtype.value(), extents);
    feeds[input.name] =
        input.structure == Structure::sequence ? Data::sequence({zeros, zeros}) : Data(zeros);
  }
  return feeds;
}

// Makes every dimension of one size the symbol T, bounded or streamed.
void choose_symbol(const Feeds& feeds, Choices& choices, Options& options) {
  enum { kConcrete, kBounded, kStreamed };
  const std::size_t mode = choices.below(3);
  Extents sizes;
  for (const auto& [name, data] : feeds) {
    const Extents& extents = data.tensors[0].extents();
    sizes.insert(sizes.end(), extents.begin(), extents.end());
  }
  if (mode == kConcrete || sizes.empty()) return;

  const std::int64_t size = choices.among(sizes);
  for (const auto& [name, data] : feeds) {
    Shape shape = to_shape(data.tensors[0].extents());
    std::ranges::replace(shape, Dim(size), Dim(Symbol{"T"}));
    options.shapes[name] = shape;
  }
  if (mode == kBounded) options.dims["T"] = {choices.among<std::int64_t>({0, 1, size}), size + 3};
  if (mode == kStreamed) options.stream = {"T", std::max<std::int64_t>(size, 1)};
}

}  // namespace

bool exercise_model(std::string_view bytes) {
  std::shared_ptr<const Model> model;
  const auto import = [&] {
    model = std::make_shared<const Model>(load_model_bytes(bytes, kSmallLimits));
  };
  if (!is_accepted(import)) return false;

  Choices choices(number_of_choices(bytes));
  Options options = choose_options(choices);
  const Feeds feeds = feeds_for(*model);
  choose_symbol(feeds, choices, options);

  const bool ran = is_accepted([&] {
    const auto backend = interpreter_backend(choices.among(available_isas()));
    Runner runner(std::make_shared<const Session>(model, options, backend));
    runner.run(feeds);
    runner.run(feeds);
  });
  // The rest is slow, and so is done for some models.
  if (choices.below(4) != 1) return ran;
  options.gemm = GemmProvider::automatic;
  is_accepted([&] { dump_dot(model->graph); });
  is_accepted([&] {
    const Feeds* known = choices.below(2) == 0 ? &feeds : nullptr;
    const Graph graph = optimize(specialize(*model, options, known), options);
    dump_dot(graph);
    const Program program = compile(*model, {KernelSet::portable(), options}, known);
    generate_code(program, {.with_main = true, .with_c = true});
  });
  return ran;
}

}  // namespace nnc::test
