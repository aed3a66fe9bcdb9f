// The backend of `--target wasm32`: it builds a program's module, and runs it in Node through the
// interface that its users see. soft_backend/support/node_host.mjs is the other side.
#pragma once

#include <memory>
#include <vector>

#include "interpreter/session.h"

namespace nnc {

class NodeExecutable : public Executable {
 public:
  // Runs the last inputs again and again inside Node, and gives each run's microseconds.
  virtual std::vector<double> repeat_last_run(double seconds) = 0;
};

std::shared_ptr<const Backend> node_backend();

}  // namespace nnc
