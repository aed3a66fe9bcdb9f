// The process's one pool of worker threads. They start when first needed and sleep when idle.
#pragma once

#include <functional>

namespace nnc {

// Calls `part` with 0 to count - 1, on this thread and on as many workers as the cores allow, and
// returns when all are done. While another thread has the workers, this one does every part.
// The workers flush subnormal numbers if this thread does.
void run_in_parallel(int count, const std::function<void(int)>& part);

}  // namespace nnc
