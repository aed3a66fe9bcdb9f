// Where public types become nnc's own, and back. In nnc::v1, a bare name is the public type.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "interpreter/session.h"
#include "nnc/nnc.h"

namespace nnc::v1 {

// A tensor as callers see it. `strings` holds the elements of one of strings.
void view_tensor(const Tensor& tensor, TensorView& view, std::vector<String>& strings);

struct Model::Impl {
  struct Constant {  // one of the model's tensors, as callers see it
    TensorView view;
    std::vector<String> strings;
  };

  Impl(std::string about, std::shared_ptr<const nnc::Model> model, const Options& options,
       const Flags& flags);

  std::string place;  // what errors are about: the file, if there is one
  std::shared_ptr<const nnc::Model> source;
  std::shared_ptr<const Session> session;
  std::vector<Port> inputs;
  std::vector<std::string> output_names;
  std::map<std::string, Constant, std::less<>> keys;      // by output
  std::map<std::string, Constant, std::less<>> defaults;  // by input
  // Filled on demand, since that may take inference.
  mutable std::once_flag outputs_described;
  mutable std::vector<Port> outputs;
};

DType to_public(nnc::DType dtype);
nnc::DType to_internal(DType dtype);

std::vector<Port> describe_inputs(const nnc::Model& model);
// What the file declares, with inference filling in the dimensions that it leaves open.
std::vector<Port> describe_outputs(const nnc::Model& model, const nnc::Options& options);

// Checks the view, and uses its memory in place. Strings are copied.
Tensor borrow(const TensorView& view);

// Rethrows the exception that is being handled as a public Error, with `place` in front.
[[noreturn]] void rethrow_as_public(const std::string& place);

template <class Action>
decltype(auto) guarded(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_as_public(place);
  }
}

}  // namespace nnc::v1
