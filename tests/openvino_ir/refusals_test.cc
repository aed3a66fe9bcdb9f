// What nnc says about an IR file that it cannot run.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/fuzz/exercise.h"
#include "tests/fuzz/openvino_mutator.h"
#include "tests/openvino_ir/net.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;

TEST(OpenvinoRefusals, AllUnsupportedOperatorsAreListedByName) {
  Net net;
  int y = net.layer("DetectionOutput", "a", {net.parameter("x", "2")});
  y = net.layer("ReLU", "b", {y}, R"(negative_slope="0.1")");
  net.layer("Proposal", "needed by nothing", {y});
  net.result(net.layer("Add", "c", {y, y}, R"(auto_broadcast="pdpd")"));
  EXPECT_THAT(net.load()->unsupported,
              testing::ElementsAre("Add: auto_broadcast 'pdpd' is not supported",
                                   "DetectionOutput: the operator is not supported",
                                   "ReLU: the attribute 'negative_slope' is not supported"));
}

TEST(OpenvinoRefusals, DamageIsNamed) {
  const struct {
    std::string old, with, message;
  } damages[] = {
      {"</net>", "", "not valid XML"},
      {R"(version="11")", R"(version="7")", "version 7 of OpenVINO's IR"},
      {R"(offset="0")", R"(offset="4")", "outside the .bin file, which has 8"},
      {R"(offset="0")", R"(offset="9223372036854775807")", "outside the .bin file"},
      {R"(shape="2" offset)", R"(shape="1000000,1000000" offset)", "its size is 8 bytes"},
      {R"(shape="2" offset)", R"(shape="4294967296,4294967296" offset)", "layer 1, Const 'c'"},
      {R"(shape="2")", R"(shape="2.5")", "a dimension must be a 64-bit integer, but is '2.5'"},
      {R"(from-layer="0")", R"(from-layer="2")", "layer 2, Add 'y' is part of a cycle"},
      {R"(from-layer="0")", R"(from-layer="7")", "layer 7, which does not exist"},
      {R"(to-port="1")", R"(to-port="0")", "two edges lead to port 0"},
      {R"(to-port="1")", R"(to-port="5")", "port 5 of layer 2, which does not exist"},
      {R"(<port id="1"/>)", R"(<port id="1"/><port id="2"/>)", "no edge leads to input 2"},
      {R"(layer id="1")", R"(layer id="0")", "two layers have the id 0"},
      {R"(type="Add")", R"(type="Tanh")", "it cannot have 2 inputs"},
  };
  for (const auto& damage : damages) {
    const std::string bytes = replaced(shift().bytes(), damage.old, damage.with);
    EXPECT_THAT(error_of([&] { load_model_bytes(bytes); }), HasSubstr(damage.message));
  }
  EXPECT_THAT(error_of([&] { load_model_bytes(shift().xml()); }), HasSubstr("from its path"));
}

TEST(OpenvinoRefusals, NestingIsBounded) {
  Net net;
  for (int depth = 0; depth < 40; ++depth) {
    const std::string body = "<body>" + net.body() + "</body>";
    net = {};
    net.result(net.layer("TensorIterator", "y", {net.parameter("x", "1")}, "", body));
  }
  EXPECT_THAT(error_of([&] { net.load(); }), HasSubstr("--max-nesting"));

  std::string opening, closing;
  for (int depth = 0; depth < 100'000; ++depth) {
    opening += "<rt_info>";
    closing += "</rt_info>";
  }
  const std::string bytes = replaced(shift().bytes(), "</net>", opening + closing + "</net>");
  EXPECT_EQ(load_model_bytes(bytes).outputs.size(), 1);
}

TEST(OpenvinoRefusals, StateNeedsAFixedShape) {
  Net net = running_total();
  net.layers = replaced(net.layers, R"(variable_shape="2")", R"(variable_shape="?")");
  net.layers = replaced(net.layers, R"(<port id="0"/></input><output><port id="9"/>)",
                        R"(<port id="0"/></input><output><port id="9"><dim>-1</dim></port>)");
  EXPECT_THAT(net.load()->unsupported, testing::ElementsAre("ReadValue: its shape must be fixed"));
}

TEST(OpenvinoRefusals, NoMutationIsAFaultOfOurs) {
  const std::string bytes = running_total().bytes() + std::string(8, 0);  // the default options
  int ran = 0;
  for (unsigned seed = 0; seed < 400; ++seed)
    ran += exercise_model(mutate_openvino(bytes, seed)) ? 1 : 0;
  EXPECT_GT(ran, 20);
  EXPECT_LT(ran, 380);
}

}  // namespace
}  // namespace nnc::test
