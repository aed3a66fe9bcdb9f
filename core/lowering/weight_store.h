// Packed weights, keyed by their source's contents and their layout, so that every program and
// thread of a model shares one copy.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "runtime/huge_page_pool.h"

namespace nnc {

class WeightStore {
 public:
  Tensor find_or_make(const std::string& key, const std::function<Tensor()>& make) {
    const std::scoped_lock lock(mutex_);
    auto found = weights_.find(key);
    if (found == weights_.end()) found = weights_.emplace(key, make()).first;
    return found->second;
  }

  // Only for `make`, which holds the lock.
  HugePagePool& pool() { return pool_; }

  // Frees what no program holds.
  void release_unused() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(weights_, [](const auto& entry) { return !entry.second.is_shared(); });
  }

 private:
  std::mutex mutex_;
  HugePagePool pool_;
  std::map<std::string, Tensor> weights_;
};

}  // namespace nnc
