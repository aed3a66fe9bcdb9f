#include "importers/onnx/functions.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <set>

#include "importers/onnx/node_order.h"
#include "importers/onnx/operator.h"
#include "importers/onnx/tensor_proto.h"

namespace nnc::importer {
namespace {

// Binds the attribute references and the omitted inputs of a function's body.
class Binder {
 public:
  Binder(const onnx::FunctionProto& function, const onnx::NodeProto& call) {
    for (const auto& attribute : function.attribute_proto()) values_[attribute.name()] = &attribute;
    std::set<std::string_view> declared(function.attribute().begin(), function.attribute().end());
    for (const auto& attribute : call.attribute()) {
      if (!declared.contains(attribute.name()) && !values_.contains(attribute.name())) {
        invalid("the function has no attribute {}", quote(attribute.name()));
      }
      values_[attribute.name()] = &attribute;
    }
    for (int i = 0; i < function.input_size(); ++i) {
      if (i >= call.input_size() || call.input(i).empty()) omitted_.insert(function.input(i));
    }
  }

  bool is_omitted(const std::string& name) const { return omitted_.contains(name); }

  void bind(onnx::GraphProto& graph) const {
    for (auto& node : *graph.mutable_node()) {
      for (std::string& input : *node.mutable_input()) {
        if (is_omitted(input)) input.clear();
      }
      bind_attributes(node);
    }
  }

 private:
  void bind_attributes(onnx::NodeProto& node) const {
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
    written.Swap(node.mutable_attribute());
    for (auto& attribute : written) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g()) bind(*attribute.mutable_g());
        node.add_attribute()->Swap(&attribute);
      } else if (const auto value = values_.find(attribute.ref_attr_name());
                 value != values_.end()) {
        onnx::AttributeProto& bound = *node.add_attribute();
        bound = *value->second;
        bound.set_name(attribute.name());
      }
    }
  }

  std::map<std::string_view, const onnx::AttributeProto*> values_;
  std::set<std::string_view> omitted_;
};

bool has_body(const onnx::OpSchema& schema) {
  return schema.HasFunction() || schema.HasContextDependentFunction();
}

const onnx::OpSchema* schema_of(const onnx::NodeProto& node, std::int64_t opset) {
  const std::string domain = canonical_domain(node.domain());
  if (!domain.empty() && !domain.starts_with("ai.onnx.")) return nullptr;
  return onnx::OpSchemaRegistry::Schema(node.op_type(),
                                        static_cast<int>(std::min(opset, kNewestOpset)), domain);
}

// A body is written for each opset in which the operators that it uses changed. All mean the same.
int body_version(const std::vector<int>& versions, std::int64_t opset) {
  const auto newer = std::upper_bound(versions.begin(), versions.end(), opset);
  return newer == versions.begin() ? versions.front() : *(newer - 1);
}

onnx::TypeProto type_proto(const Expr& x) {
  onnx::TypeProto type;
  if (!x) return type;
  auto& tensor = *type.mutable_tensor_type();
  tensor.set_elem_type(dtype_code(x.dtype()));
  auto& shape = *tensor.mutable_shape();
  for (const Dim& dim : x.shape()) {
    auto& written = *shape.add_dim();
    if (dim.is_constant()) written.set_dim_value(dim.value());
  }
  return type;
}

// ONNX's library reports a bad node by exceptions of its own.
template <class Action>
void call_library(const Action& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    invalid("{}", printable(error.what()));
  } catch (const std::logic_error& error) {
    invalid("{}", printable(error.what()));
  }
}

onnx::FunctionProto build_body(const onnx::OpSchema& schema, const onnx::NodeProto& node,
                               std::int64_t opset, const Exprs& inputs) {
  std::vector<onnx::TypeProto> types;
  for (const Expr& input : inputs) types.push_back(type_proto(input));
  onnx::FunctionProto function;
  bool built = false;
  call_library([&] {
    built = schema.BuildContextDependentFunction(
        onnx::FunctionBodyBuildContextImpl(node, types), function,
        body_version(schema.context_dependent_function_opset_versions(), opset));
  });
  if (!built) unsupported("ONNX does not define it for these attributes and input types");
  return function;
}

}  // namespace

std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

std::string qualified_name(const std::string& domain, const std::string& op_type) {
  return canonical_domain(domain).empty() ? op_type : domain + "." + op_type;
}

Opsets with_imports(Opsets opsets,
                    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const auto& entry : imports) opsets[canonical_domain(entry.domain())] = entry.version();
  return opsets;
}

onnx::GraphProto instantiate(const onnx::FunctionProto& function, const onnx::NodeProto& call) {
  if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
    invalid("the function has {} inputs and {} outputs, but the node has {} and {}",
            function.input_size(), function.output_size(), call.input_size(), call.output_size());
  }
  if (const Names captures = CaptureFinder().captures_of(call); !captures.empty()) {
    unsupported("a graph that is passed to a function may not use outer values such as {}",
                quote(captures.front()));
  }
  const Binder binder(function, call);
  onnx::GraphProto graph;
  *graph.mutable_node() = function.node();
  binder.bind(graph);
  for (const std::string& name : function.input()) {
    if (!binder.is_omitted(name)) graph.add_input()->set_name(name);
  }
  for (int i = 0; i < call.output_size(); ++i) {
    if (!call.output(i).empty()) graph.add_output()->set_name(function.output(i));
  }
  return graph;
}

bool has_standard_function(const onnx::NodeProto& node, std::int64_t opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  if (schema == nullptr || !has_body(*schema)) return false;
  call_library([&] { schema->Verify(node); });
  return true;
}

onnx::FunctionProto standard_function(const onnx::NodeProto& node, std::int64_t opset,
                                      const Exprs& inputs) {
  const onnx::OpSchema& schema = *schema_of(node, opset);
  onnx::FunctionProto function =
      schema.HasContextDependentFunction()
          ? build_body(schema, node, opset, inputs)
          : *schema.GetFunction(body_version(schema.function_opset_versions(), opset));
  for (const auto& [name, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type())
      *function.add_attribute_proto() = attribute.default_value;
  }
  return function;
}

std::optional<std::vector<DType>> result_dtypes(const onnx::NodeProto& node, std::int64_t opset,
                                                const Exprs& inputs) {
  if (std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) return std::nullopt;
  const onnx::OpSchema& schema = *schema_of(node, opset);
  std::map<std::string, DType> parameters;
  for (std::size_t i = 0; i < std::min(inputs.size(), schema.inputs().size()); ++i) {
    if (inputs[i]) parameters.emplace(schema.inputs()[i].GetTypeStr(), inputs[i].dtype());
  }
  std::vector<DType> dtypes;
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    if (i >= std::ssize(schema.outputs())) return std::nullopt;
    const auto parameter = parameters.find(schema.outputs()[i].GetTypeStr());
    if (parameter == parameters.end()) return std::nullopt;
    dtypes.push_back(parameter->second);
  }
  return dtypes;
}

std::string_view refusal_reason(std::string_view name) {
  if (name == "ai.onnx.ml.CastMap" || name == "ai.onnx.ml.DictVectorizer") {
    return "maps are not supported as inputs";
  }
  if (name == "ImageDecoder") return "image decoding is not supported";
  return "this operator is not supported";
}

}  // namespace nnc::importer
