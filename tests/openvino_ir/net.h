// Writes a test model in OpenVINO's IR, a layer at a time. Each call gives the layer's id.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "importers/load.h"
#include "importers/openvino/importer.h"

namespace nnc::test {

struct Net {
  // Output 0 of each input leads to the layer. `inside` is more XML, such as a body.
  int layer(const std::string& type, const std::string& name, const std::vector<int>& inputs,
            const std::string& data = {}, const std::string& inside = {}) {
    std::string ports;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      ports += fmt::format(R"(<port id="{}"/>)", i);
      edges += fmt::format(R"(<edge from-layer="{}" from-port="9" to-layer="{}" to-port="{}"/>)",
                           inputs[i], count, i);
    }
    layers += fmt::format(
        R"(<layer id="{}" name="{}" type="{}" version="opset8"><data {}/><input>{}</input>{}{}</layer>)",
        count, name, type, data, ports,
        type == "Result" ? "" : R"(<output><port id="9"/></output>)", inside);
    return count++;
  }
  int parameter(const std::string& name, const std::string& shape) {
    return layer("Parameter", name, {}, fmt::format(R"(element_type="f32" shape="{}")", shape));
  }
  int constant(const std::string& shape, const std::vector<float>& values) {
    const std::size_t offset = weights.size(), size = values.size() * sizeof(float);
    weights.append(reinterpret_cast<const char*>(values.data()), size);
    return layer(
        "Const", "c", {},
        fmt::format(R"(element_type="f32" shape="{}" offset="{}" size="{}")", shape, offset, size));
  }
  int result(int source) { return layer("Result", "result", {source}); }

  std::string body() const { return "<layers>" + layers + "</layers><edges>" + edges + "</edges>"; }
  std::string xml() const {
    return R"(<?xml version="1.0"?><net version="11">)" + body() + "</net>";
  }
  std::string bytes() const { return xml() + std::string(openvino::kWeightsMark) + weights; }
  std::shared_ptr<const Model> load() const {
    return std::make_shared<const Model>(load_model_bytes(bytes()));
  }

  std::string layers{}, edges{}, weights{};
  int count = 0;
};

inline std::string replaced(std::string text, const std::string& old, const std::string& with) {
  return text.replace(text.find(old), old.size(), with);
}

// y = x + [10, 20]
inline Net shift() {
  Net net;
  net.result(net.layer("Add", "y", {net.parameter("x", "2"), net.constant("2", {10, 20})}));
  return net;
}

// sum = total + x, which is the next total. That starts at [10, 20].
inline Net running_total() {
  Net net;
  const int x = net.parameter("x", "2");
  const int total = net.layer("ReadValue", "read", {net.constant("2", {10, 20})},
                              R"(variable_id="total" variable_type="f32" variable_shape="2")");
  const int sum = net.layer("Add", "sum", {total, x});
  net.layer("Assign", "write", {sum}, R"(variable_id="total")");
  net.result(sum);
  return net;
}

}  // namespace nnc::test
