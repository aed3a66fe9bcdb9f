#include "tests/gradients/differences.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/transforms/gradients/lift_weight.h"
#include "importers/load.h"
#include "importers/onnx/data_proto.h"
#include "interpreter/runner.h"

namespace nnc::test {
namespace {

constexpr double kStep = 1e-7;
// Of the length of the terms that make up a slope. The floor covers rounding in the differences.
constexpr double kTolerance = 1e-3;
constexpr double kFloor = 2e-5;

Tensor widened(const Tensor& tensor) {
  if (tensor.dtype() != DType::float32) return tensor;
  return Tensor::from_doubles(DType::float64, tensor.extents(), tensor.to_doubles());
}

void widen(onnx::TensorProto& proto) {
  if (proto.data_type() != onnx::TensorProto::FLOAT) return;
  const Tensor wide = widened(parse_onnx_data(proto.SerializeAsString()).data.tensor());
  proto.ParseFromString(serialize_onnx_data(wide, {.name = proto.name()}));
}

void widen(onnx::GraphProto& graph) {
  for (auto* ports : {graph.mutable_input(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& port : *ports) {
      if (port.type().tensor_type().elem_type() != onnx::TensorProto::FLOAT) continue;
      port.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::DOUBLE);
    }
  }
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) widen(tensor);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) widen(*attribute.mutable_t());
      if (attribute.has_g()) widen(*attribute.mutable_g());
      if (attribute.name() == "to" && attribute.i() == onnx::TensorProto::FLOAT) {
        attribute.set_i(onnx::TensorProto::DOUBLE);
      }
    }
  }
}

std::string in_float64(const std::string& bytes) {
  onnx::ModelProto proto;
  proto.ParseFromString(bytes);
  widen(*proto.mutable_graph());
  return proto.SerializeAsString();
}

std::map<std::string, Tensor> outputs_of(const std::shared_ptr<const Session>& session,
                                         const Feeds& feeds) {
  Runner runner(session);
  const std::vector<Data>& results = runner.run(feeds);
  std::map<std::string, Tensor> named;
  for (std::size_t i = 0; i < results.size(); ++i) {
    named[runner.program().signature.outputs[i].name] = results[i].tensor().clone();
  }
  return named;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Settings gradient_flags(const Names& of, const Names& wrt, Settings others) {
  for (const std::string& name : of) others.push_back({"grad", name});
  for (const std::string& name : wrt) others.push_back({"wrt", name});
  return others;
}

std::shared_ptr<const Session> open_bytes(const std::string& bytes, const Settings& settings) {
  const auto literal = [](const std::string& text, const Declaration& input) {
    return Tensor::scalar(*input.dtype, std::stod(text));
  };
  return open_session(std::make_shared<const Model>(load_model_bytes(bytes)), settings, literal);
}

std::map<std::string, Tensor> run_with(const std::string& text, const Settings& settings,
                                       const Feeds& feeds) {
  return outputs_of(open_bytes(model_bytes(text), settings), feeds);
}

Feeds random_feeds(const Model& model, Feeds given,
                   const std::map<std::string, std::int64_t>& sizes, unsigned seed) {
  for (const Declaration& input : model.inputs) {
    if (given.contains(input.name) || input.default_value) continue;
    Extents extents;
    for (const Dim& dim : *input.shape) {
      extents.push_back(dim.evaluate([&](const Symbol& symbol) { return sizes.at(symbol.name); }));
    }
    given[input.name] = random_floats(extents, ++seed);
  }
  return given;
}

Names float_tensors(const Model& model) {
  Names names;
  for (const Declaration& input : model.inputs) {
    if (input.dtype == DType::float32) names.push_back(input.name);
  }
  std::ranges::copy(float_weights(model.graph), std::back_inserter(names));
  return names;
}

Differences::Differences(std::string bytes, Feeds feeds, Names wrt, int directions)
    : bytes_(std::move(bytes)), feeds_(std::move(feeds)), wrt_(std::move(wrt)) {
  // The float64 model only runs forward, with its weights as inputs.
  Model wide = load_model_bytes(in_float64(bytes_));
  Feeds point;
  for (const auto& [name, data] : feeds_) point[name] = widened(data.tensor());
  for (const std::string& name : wrt_) {
    if (point.contains(name)) continue;
    const auto declared = std::ranges::find(wide.inputs, name, &Declaration::name);
    if (declared != wide.inputs.end()) {
      point[name] = declared->default_value.value();
      continue;
    }
    wide.graph.inputs.push_back(wide.graph.add_value(name));
    point[name] = lift_weight(wide.graph, name, wide.graph.inputs.back()).value();
    wide.inputs.push_back({.name = name, .dtype = point[name].tensor().dtype()});
  }
  const auto model = std::make_shared<const Model>(std::move(wide));
  Runner runner(std::make_shared<const Session>(model, Options{.optimize = false}));

  std::map<std::size_t, std::vector<double>> seeds;
  for (std::size_t i = 0; const Data& output : runner.run(point)) {
    if (is_float(output.tensor().dtype())) {
      const Tensor seed = random_floats(output.tensor().extents(), 100 + i);
      of_.push_back(model->outputs[i].name);
      feeds_[of_.back() + "_grad"] = seed;
      seeds[i] = seed.to_doubles();
    }
    ++i;
  }
  const auto mix_at = [&](const Probe& probe, double step) {
    Feeds moved = point;
    const Tensor shifted = moved[probe.tensor].tensors[0] = point[probe.tensor].tensor().clone();
    for (std::int64_t i = 0; i < shifted.size(); ++i) {
      Tensor(shifted).as<double>()[i] += step * probe.direction[i];
    }
    const std::vector<Data>& outputs = runner.run(moved);
    double mix = 0;
    for (const auto& [i, seed] : seeds) mix += dot(outputs[i].tensor().to_doubles(), seed);
    return mix;
  };
  for (const std::string& name : wrt_) {
    for (int i = 0; i < directions; ++i) {
      const Extents& extents = point[name].tensor().extents();
      Probe probe{name, random_floats(extents, 200 + probes_.size()).to_doubles(), 0};
      probe.slope = (mix_at(probe, kStep) - mix_at(probe, -kStep)) / (2 * kStep);
      probes_.push_back(std::move(probe));
    }
  }
}

::testing::AssertionResult Differences::agree(const Settings& settings) const {
  const auto outputs = outputs_of(open_bytes(bytes_, gradient_flags(of_, wrt_, settings)), feeds_);
  for (const auto& [tensor, direction, expected] : probes_) {
    std::vector<double> terms = outputs.at(tensor + "_grad").to_doubles();
    if (terms.size() != direction.size())
      return ::testing::AssertionFailure() << tensor << "'s size";
    std::ranges::transform(terms, direction, terms.begin(), std::multiplies());
    const double slope = std::accumulate(terms.begin(), terms.end(), 0.0);
    if (!(std::abs(slope - expected) <= kTolerance * std::sqrt(dot(terms, terms)) + kFloor) ||
        !std::isfinite(slope)) {
      return ::testing::AssertionFailure()
             << fmt::format("along {}, the slope is {}, but should be {}", tensor, slope, expected);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace nnc::test
