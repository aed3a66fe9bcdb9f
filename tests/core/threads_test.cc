// The Parallel step. These also run under ThreadSanitizer.
#include <gmock/gmock.h>

#include <array>
#include <thread>

#include "core/lowering/arithmetic.h"
#include "core/lowering/sharing.h"
#include "kernels/float_mode.h"
#include "kernels/relay.h"
#include "runtime/executor.h"
#include "runtime/thread_pool.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

int count_parallel_steps(const Program& program) {
  int count = 0;
  for_each_step(program.steps,
                [&](const Step& step) { count += std::holds_alternative<Parallel>(step.action); });
  return count;
}

TEST(Threads, ThePoolRunsEachPartOnceAndInTheCallersMode) {
  for (int round = 0; round < 300; ++round) {
    const bool flushes = round % 2 == 0;
    const kernels::FlushToZero flush(flushes);
    std::vector<int> runs(round % 7);
    run_in_parallel(static_cast<int>(runs.size()), [&](int part) {
      runs[part] += kernels::FlushToZero::is_on() == flushes ? 1 : 100;
    });
    EXPECT_THAT(runs, testing::Each(1));
  }
}

TEST(Threads, ARelayKeepsRoundsInOrderHoweverItsPartsAreRun) {
  constexpr int kRounds = 500, kShares = 3;
  using Part = std::function<void(int)>;
  const auto backwards = [](int count, const Part& part) {
    while (count > 0) part(--count);
  };
  const auto a_thread_each = [](int count, const Part& part) {
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; ++i) threads[i] = std::jthread(part, i);
  };
  for (const auto host : {run_in_parallel, +backwards, +a_thread_each}) {
    // Each entry is one more than the least of the round before.
    std::vector<std::array<int, kShares>> table(kRounds + 1);
    std::vector<kernels::Index> tally(kShares * kernels::kTallyWords);
    host(kShares, [&](int part) {
      kernels::Relay(tally.data(), part, kShares).run(kRounds, [&](auto round, auto share) {
        table[round + 1][share] += std::ranges::min(table[round]) + 1;
      });
    });
    for (int round = 0; round <= kRounds; ++round) ASSERT_THAT(table[round], testing::Each(round));
  }
}

TEST(Threads, EachPartHasItsOwnScratchAndLoops) {
  const Options options{.threads = 3};
  const Dim length(Symbol{"N", {0, 1000}});
  Emitter emit({KernelSet::portable(), options});
  const View x = emit.add_input({DType::float32, {length}});
  const View y = emit.allocate(DType::float32, {length});
  cut_range(emit, length, 16, 3, [&](const Dim& first, const Dim& count) {
    const View doubled = emit.copy_of(x.sliced(0, first, count));
    emit.repeat(3, {}, [&](const Dim&) { emit_binary(emit, Fn::Sum, doubled, doubled, doubled); });
    emit.copy(doubled, y.sliced(0, first, count));
  });
  emit.add_output(y);
  const Program program = emit.finish();
  ASSERT_EQ(count_parallel_steps(program), 1);

  for (const std::int64_t size : {0, 1, 16, 17, 47, 48, 49, 1000}) {
    const Tensor given = random_floats({size});
    Tensor expected = given.clone();
    for (std::int64_t i = 0; i < size; ++i) expected.as<float>()[i] *= 8;
    EXPECT_TRUE(matches(execute(program, {&given, 1}, {&size, 1})[0], expected, 0)) << size;
  }
}

TEST(Threads, PiecesCoverARangeOnce) {
  for (const auto& [threads, size] : {std::pair{2, 64}, {2, 1001}, {3, 4097}, {64, 5000}}) {
    const Options options{.threads = threads};
    Emitter emit({KernelSet::portable(), options});
    const View y = emit.copy_of(emit.add_input({DType::float32, {size}}));
    share_in_pieces(emit, size, 16, /*cost=*/1 << 30, size,
                    [&](const Dim& first, const Dim& count) {
                      EXPECT_EQ(emit.iterations().size(), 1);
                      const View piece = y.sliced(0, first, count);
                      emit_binary(emit, Fn::Sum, piece, piece, piece);
                    });
    emit.add_output(y);

    const Tensor given = random_floats({size});
    Tensor expected = given.clone();
    for (float& value : expected.as<float>()) value *= 2;
    EXPECT_TRUE(matches(execute(emit.finish(), {&given, 1})[0], expected, 0)) << size;
  }
}

TEST(Threads, AFailureInAnyPartStopsTheRun) {
  const Options options{.threads = 3};
  for (int faulty = 0; faulty < 3; ++faulty) {
    Emitter emit({KernelSet::portable(), options});
    emit.parallel(3, [&](const Dim& part) { emit.check(differs(part, faulty) - 1, "a bad part"); });
    EXPECT_EQ(error_of([&] { execute(emit.finish(), {}); }), "a bad part");
  }
}

TEST(Threads, OneProgramSharesWorkOfAnyLength) {
  const char* text = R"(g (float[B,T,64] x, float[64,320] wide, float[320,24] narrow) => (y) {
    a = MatMul(x, wide)
    s = Softmax(a)
    e = Mul(s, a)
    m = MatMul(e, narrow)
    y = Transpose<perm = [0, 2, 1]>(m)
  })";
  Options options{
      .dims = {{"B", {1, 2}}, {"T", {0, 700}}},
      .frozen = {{"wide", random_floats({64, 320}, 1)}, {"narrow", random_floats({320, 24}, 2)}}};
  const Options alone = options;
  options.threads = 3;
  EXPECT_GE(count_parallel_steps(compile(*parse_model(text), {KernelSet::portable(), options})), 4);
  for (const Extents& extents : {Extents{1, 0, 64}, {1, 1, 64}, {1, 37, 64}, {2, 101, 64}}) {
    const Feeds feeds{{"x", random_floats(extents)}};
    EXPECT_TRUE(matches(run_unsampled(text, feeds, options)[0], run(text, feeds, alone)[0]));
  }
}

}  // namespace
}  // namespace nnc::test
