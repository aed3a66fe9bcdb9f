// Counts calls of operator new.
#pragma once

#include <functional>

namespace nnc::test {

// On this thread, while `action` runs.
int count_allocations(const std::function<void()>& action);

}  // namespace nnc::test
