#include "tests/support/models.h"

#include <onnx/defs/parser.h>

#include <fstream>
#include <random>

#include "core/lowering/emitter.h"
#include "driver/checking/comparison.h"
#include "importers/load.h"
#include "interpreter/runner.h"
#include "runtime/executor.h"

namespace nnc::test {

std::string with_opset(int opset, const std::string& text) {
  return fmt::format(
      R"(<ir_version: 10, opset_import: ["" : {}, "ai.onnx.ml" : 5, "com.microsoft" : 1]> {})",
      opset, text);
}

std::string model_bytes(const std::string& text) {
  const bool has_header = text.find('<') == text.find_first_not_of(" \n");
  const std::string whole = has_header ? text : with_opset(kDefaultOpset, text);
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, whole.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  return proto.SerializeAsString();
}

std::string write_model(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << model_bytes(text)).flush()) throw std::runtime_error("cannot write " + path);
  return path;
}

std::shared_ptr<const Model> parse_model(const std::string& text, const Limits& limits) {
  return std::make_shared<const Model>(load_model_bytes(model_bytes(text), limits));
}

std::vector<Data> run(const std::shared_ptr<const Model>& model, const Feeds& feeds,
                      const Options& options) {
  Runner runner(std::make_shared<const Session>(model, options));
  std::vector<Data> outputs = runner.run(feeds);
  for (Data& output : outputs) {
    for (Tensor& tensor : output.tensors) tensor = tensor.clone();
  }
  return outputs;
}

std::vector<Data> run(const std::string& text, const Feeds& feeds, const Options& options) {
  return run(parse_model(text, options.limits), feeds, options);
}

std::vector<Tensor> run_unsampled(const std::string& text, const Feeds& feeds,
                                  const Options& options) {
  const Program program = compile(*parse_model(text), {KernelSet::portable(), options});
  std::vector<Tensor> inputs;
  std::map<std::string, std::int64_t> sizes;
  for (const Port& port : program.signature.inputs) {
    const Extents& extents = inputs.emplace_back(feeds.at(port.name).tensor()).extents();
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const Symbol* symbol = program.inputs[port.first].shape[axis].symbol();
      if (symbol) sizes[symbol->name] = extents[axis];
    }
  }
  Extents dims;
  for (const Symbol& symbol : program.symbols) dims.push_back(sizes.at(symbol.name));
  return execute(program, inputs, dims);
}

Tensor floats(Extents extents, const std::vector<double>& values) {
  return Tensor::from_doubles(DType::float32, std::move(extents), values);
}

Tensor int64s(Extents extents, const Extents& values) {
  return Tensor::from_integers(DType::int64, std::move(extents), values);
}

Tensor random_floats(Extents extents, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Tensor tensor(DType::float32, std::move(extents));
  for (float& element : tensor.as<float>()) element = uniform(generator);
  return tensor;
}

::testing::AssertionResult matches(const Data& actual, const Data& expected, double tolerance) {
  const std::string difference = compare(actual, expected, {tolerance, tolerance}).difference;
  if (difference.empty()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << difference;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace nnc::test
