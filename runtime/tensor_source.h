// Where the elements of a deferred tensor come from: a model's file, or other constants. So a
// weight takes memory only in the form that a program reads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/tensor.h"

namespace nnc {

// Any number of threads may use one.
class TensorSource {
 public:
  // No source of other bytes has this `name`. One that is computed from a `parent` is made anew
  // for each program, so its answers are remembered with the parent's.
  explicit TensorSource(std::string_view name, const TensorSource* parent = nullptr);
  virtual ~TensorSource() = default;

  const Digest& key() const { return key_; }

  // The elements, in any shape. It keeps no copy, and may throw an Error.
  virtual Tensor read() const = 0;
  // Some of the bytes, still deferred, if those can be read alone.
  virtual std::optional<Tensor> part(std::int64_t offset, std::int64_t size) const;

  // The answer to a question about the elements, which is worked out only once.
  double measured(std::string_view question, const std::function<double()>& answer) const;
  bool remembered(std::string_view question, const std::function<bool()>& answer) const {
    return measured(question, answer) != 0;
  }

 private:
  struct Answers;

  Digest key_;
  std::shared_ptr<Answers> answers_;
};

}  // namespace nnc
