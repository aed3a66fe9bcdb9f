#include "runtime/tensor_source.h"

#include <map>
#include <mutex>

namespace nnc {

struct TensorSource::Answers {
  std::mutex mutex;
  std::map<std::pair<Digest, std::string>, double> known;
};

TensorSource::TensorSource(std::string_view name, const TensorSource* parent)
    : key_(digest_of(name)), answers_(parent ? parent->answers_ : std::make_shared<Answers>()) {}

std::optional<Tensor> TensorSource::part(std::int64_t, std::int64_t) const { return std::nullopt; }

double TensorSource::measured(std::string_view question,
                              const std::function<double()>& answer) const {
  const std::pair key(key_, std::string(question));
  std::unique_lock lock(answers_->mutex);
  if (const auto found = answers_->known.find(key); found != answers_->known.end()) {
    return found->second;
  }
  lock.unlock();
  const double result = answer();
  lock.lock();
  return answers_->known[key] = result;
}

}  // namespace nnc
