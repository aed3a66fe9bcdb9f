// Recurrent layers that are cut up for threads and for the cache, against the same under -O0.
#include <gtest/gtest.h>

#include "core/lowering/emitter.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

// The deepest call that takes steps, after the loops round it, as in "parallel repeat steps".
std::string nesting_of(const Block& block) {
  std::string deepest;
  const auto offer = [&](const std::string& outer, const std::string& inner) {
    if (!inner.empty() && outer.size() + inner.size() > deepest.size()) deepest = outer + inner;
  };
  for (const Step& step : block) {
    if (const auto* call = std::get_if<Call>(&step.action)) {
      const bool recurs =
          std::string_view(call->kernel->name).find("_recurrent") != std::string::npos;
      offer("", recurs ? "steps" : "");
    } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
      offer("branch ", nesting_of(branch->then_block));
    } else if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
      offer("repeat ", nesting_of(repeat->body));
    } else if (const auto* parallel = std::get_if<Parallel>(&step.action)) {
      offer("parallel ", nesting_of(parallel->body));
    }
  }
  return deepest;
}

struct Cut {
  const char* nesting;
  int threads;
  std::int64_t steps, batch, hidden;
  const char* direction;
  bool has_lengths = false;
};

struct CellType {
  const char *op, *attributes;
  std::int64_t gates;
};

Tensor small_weights(const Extents& extents, unsigned seed) {
  Tensor weights = random_floats(extents, seed);
  for (std::int64_t i = 0; i < weights.size(); ++i) weights.as<float>()[i] /= 8;
  return weights;
}

// The program is made for any number of steps and rows up to the cut's.
void expect_same_as_whole(const CellType& cell, const Cut& cut) {
  SCOPED_TRACE(fmt::format("{} {}{}: {}", cut.direction, cell.op, cell.attributes, cut.nesting));
  constexpr std::int64_t kWidth = 5;
  const std::int64_t directions = cut.direction == std::string("bidirectional") ? 2 : 1;
  const std::int64_t rows = cell.gates * cut.hidden;
  const std::string text = fmt::format(
      R"(g (float[T,B,{0}] x, float[{1},{2},{0}] W, float[{1},{2},{3}] R, float[{1},{4}] b,
            int32[B] lengths, float[{1},B,{3}] h) => (y, last) {{
           y, last = {5}<hidden_size = {3}, direction = "{6}"{7}>(x, W, R, b, {8}, h) }})",
      kWidth, directions, rows, cut.hidden, 2 * rows, cell.op, cut.direction, cell.attributes,
      cut.has_lengths ? "lengths" : "\"\"");
  Options options{.threads = cut.threads,
                  .dims = {{"T", {0, cut.steps}}, {"B", {1, cut.batch}}},
                  .frozen = {{"W", random_floats({directions, rows, kWidth}, 1)},
                             {"R", small_weights({directions, rows, cut.hidden}, 2)},
                             {"b", random_floats({directions, 2 * rows}, 3)}}};
  const Program program = compile(*parse_model(text), {KernelSet::portable(), options});
  EXPECT_EQ(nesting_of(program.steps), cut.nesting);

  for (const auto& [steps, batch] : {std::pair(cut.steps, cut.batch), {0, 1}, {3, 1}}) {
    Tensor lengths(DType::int32, {batch});
    for (int row = 0; row < batch; ++row) {
      lengths.as<std::int32_t>()[row] = static_cast<std::int32_t>((steps + row * 7) % (steps + 1));
    }
    const Feeds feeds{{"x", random_floats({steps, batch, kWidth})},
                      {"lengths", lengths},
                      {"h", random_floats({directions, batch, cut.hidden}, 4)}};
    const auto found = run_unsampled(text, feeds, options);
    const auto whole = run(text, feeds, {.optimize = false, .frozen = options.frozen});
    for (const int i : {0, 1}) EXPECT_TRUE(matches(found[i], whole[i])) << steps << " steps";
  }
}

constexpr CellType kLstm{"LSTM", "", 4}, kRnn{"RNN", "", 1};
constexpr CellType kGru{"GRU", ", linear_before_reset = 1", 3}, kGruInTwo{"GRU", "", 3};

TEST(RecurrentPieces, TheInputProductGoesInBlocksOfTime) {
  expect_same_as_whole(kLstm, {"repeat steps", 1, 41, 30, 20, "bidirectional"});
  expect_same_as_whole(kGruInTwo, {"repeat steps", 1, 45, 40, 19, "reverse"});
  expect_same_as_whole(kGru, {"repeat steps", 1, 45, 40, 19, "forward", true});
  expect_same_as_whole(kGru, {"steps", 1, 45, 40, 19, "reverse", true});
}

TEST(RecurrentPieces, ThreadsTakeDirectionsAndRows) {
  expect_same_as_whole(kGru, {"parallel branch steps", 2, 30, 1, 70, "bidirectional"});
  expect_same_as_whole(kLstm, {"parallel branch steps", 4, 20, 2, 70, "bidirectional", true});
  expect_same_as_whole(kRnn, {"parallel steps", 3, 40, 8, 35, "reverse", true});
  expect_same_as_whole(kLstm, {"parallel repeat steps", 2, 41, 61, 20, "forward"});
}

TEST(RecurrentPieces, ThreadsTakeHiddenUnits) {
  expect_same_as_whole(kLstm, {"parallel steps", 3, 5, 1, 200, "forward", true});
  expect_same_as_whole(kGruInTwo, {"parallel steps", 2, 5, 1, 250, "reverse"});
  expect_same_as_whole(kRnn, {"parallel steps", 2, 5, 1, 330, "forward"});
  expect_same_as_whole(kGru, {"parallel steps", 64, 9, 1, 130, "forward"});
}

}  // namespace
}  // namespace nnc::test
