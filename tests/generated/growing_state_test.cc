// State that grows, in generated code.
#include <gtest/gtest.h>

#include "tests/generated/workshop.h"
#include "tests/support/decoder.h"

namespace nnc::test {
namespace {

TEST(GrowingState, LiesAtItsCapacityBesideItsLength) {
  const Workshop workshop;
  workshop.generate_from_text("net", kDecoder,
                              {"--state", "past.*=present.*", "--dim", "P=0..4", "--dim", "n=1..2",
                               "--dim", "B=1", "--with-c"});
  workshop.run_main({"net"}, R"(
    static_assert(net::kStateBytes == 2 * 8 * sizeof(float) + sizeof(std::int64_t));
    static_assert(sizeof(net_state) == net::kStateBytes);
    net::Params params;
    CHECK(params.load((dir + "net.params").c_str()) == net::Status::ok);
    net::Model model(params);
    const float mask[6] = {1, 1, 1, 1, 1, 1};
    float total = 0;
    const auto step = [&](net::State& state, std::initializer_list<float> tokens) {
      net::Inputs in{tokens.begin(), mask};
      in.dims.n = tokens.size();
      in.dims.T = state.P_length[0] + in.dims.n;
      return model.run(state, in, {&total});
    };

    CHECK(step(model.state(), {1, 2}) == net::Status::ok && total == 33);
    net::State saved = model.state();
    CHECK(step(model.state(), {9}) == net::Status::bad_index);
    CHECK(step(model.state(), {3}) == net::Status::ok && total == 66);
    CHECK(model.state().past_key[2] == 3 && model.state().past_value[4 + 2] == -30);
    CHECK(step(model.state(), {1, 1}) == net::Status::state_full);
    CHECK(step(model.state(), {4}) == net::Status::ok && total == 110);
    CHECK(step(saved, {7}) == net::Status::ok && total == 110);

    saved.P_length[0] = 1;  // takes tokens back
    CHECK(step(saved, {5}) == net::Status::ok && total == 66);
    saved.P_length[0] = -1;
    CHECK(step(saved, {5, 5}) == net::Status::bad_dimension);
    model.reset();
    CHECK(step(model.state(), {2}) == net::Status::ok && total == 22);)",
                    "#include \"net_c.h\"\n");
}

}  // namespace
}  // namespace nnc::test
