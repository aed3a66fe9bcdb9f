// The Batch of generated code.
#include <gtest/gtest.h>

#include "io/files.h"
#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

constexpr char kRunningTotal[] = R"(g (float[T] x, float[2] h) => (y, next) <float[2] w = {1, 2}> {
  total = ReduceSum(x)
  drive = Mul(total, w)
  next = Add(drive, h)
  peak = ReduceMax(next)
  y = Add(x, peak)
})";

const Words kTotalFlags = {"--state", "h=next", "--dim", "T=1..3", "--refuse-nonfinite"};

std::string state_struct(const std::string& header) {
  const std::string text = read_file(header);
  const std::size_t start = text.find("struct State {");
  return text.substr(start, text.find("};", start) - start);
}

TEST(GeneratedBatch, AdvancesAllStatesOrNone) {
  const Workshop shop;
  shop.generate_from_text("net", kRunningTotal,
                          kTotalFlags + Words{"--streams", "3", "--embed-params", "--with-c"});
  shop.run_main({"net"}, R"(
    static net::Params params;
    static net::Batch batch(params);
    net::State a{}, b{}, c{};
    float x[3][2] = {{1, 2}, {10, 20}, {100, 200}}, y[3][2] = {};
    net::Stream streams[] = {
        {&a, {x[0], {2}}, {y[0]}}, {&b, {x[1], {2}}, {y[1]}}, {&c, {x[2], {2}}, {y[2]}}};

    CHECK(batch.run(streams, 3) == net::Status::ok);
    CHECK(a.h[1] == 6 && b.h[1] == 60 && c.h[1] == 600 && y[0][0] == 7 && y[2][1] == 800);
    CHECK(batch.run(streams + 1, 2) == net::Status::ok);  // the first skips a tick
    CHECK(a.h[1] == 6 && b.h[1] == 120 && c.h[1] == 1200);

    x[2][0] = __builtin_nanf("");
    CHECK(batch.run(streams, 3) == net::Status::nonfinite && batch.failed_stream() == 2);
    CHECK(net::why_refused(batch.model().failed_step()) != nullptr);
    CHECK(a.h[1] == 6 && b.h[1] == 120 && c.h[1] == 1200);

    streams[1].in.dims.T = 1;  // so that they take turns
    b = {};
    CHECK(batch.run(streams, 2) == net::Status::ok && a.h[1] == 12 && b.h[1] == 20);

    CHECK(batch.run(streams, 4) == net::Status::bad_dimension);
    streams[1].state = &a;
    CHECK(batch.run(streams, 2) == net::Status::bad_index && batch.failed_stream() == 1);

    static net_params c_params;
    static net_batch c_batch;
    net_params_init(&c_params);
    net_batch_init(&c_batch, &c_params);
    net_state d{}, e{};
    const net_stream pair[] = {{&d, {x[0], {2}}, {y[0], nullptr}}, {&e, {x[1], {2}}, {}}};
    CHECK(net_batch_run(&c_batch, pair, 2) == net_ok && d.h[0] == 3 && e.h[0] == 30);
  )",
                "#include \"net_c.h\"\n");
}

TEST(GeneratedBatch, LeavesTheStateAsItIsWithoutTheFlag) {
  const Workshop with, without;
  with.generate(silero_vad_model(), "vad", silero_flags() + Words{"--streams", "8"});
  without.generate(silero_vad_model(), "vad", silero_flags());
  EXPECT_EQ(state_struct(with / "vad.h"), state_struct(without / "vad.h"));
  // Both programs read the same weights.
  EXPECT_LT(read_file(with / "vad.params").size(), read_file(without / "vad.params").size() + 4096);
}

}  // namespace
}  // namespace nnc::test
