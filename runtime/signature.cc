#include "runtime/signature.h"

#include <algorithm>

namespace nnc {

Type type_of(const Tensor& tensor) { return {tensor.dtype(), to_shape(tensor.extents())}; }

std::string to_string(const Type& type) { return to_string(type.dtype) + to_string(type.shape); }

std::string to_string(const Streaming& streaming) {
  return fmt::format("{} step{} of {} a call, a delay of {} step{}, {} bytes of state",
                     streaming.steps, streaming.steps == 1 ? "" : "s",
                     printable(streaming.time.name), streaming.delay,
                     streaming.delay == 1 ? "" : "s", streaming.state_bytes);
}

void Signature::add_state(const std::string& name) {
  states.push_back({static_cast<int>(inputs.size()), static_cast<int>(outputs.size())});
  for (std::vector<Port>* ports : {&inputs, &outputs}) {
    const int first = ports->empty() ? 0 : ports->back().first + ports->back().count;
    ports->push_back({name, Structure::tensor, first});
  }
}

bool Signature::is_state_input(int port) const {
  return std::ranges::find(states, port, &StatePair::input) != states.end();
}

bool Signature::is_state_output(int port) const {
  return std::ranges::find(states, port, &StatePair::output) != states.end();
}

bool Signature::gives_only_state() const {
  for (int port = 0; port < std::ssize(outputs); ++port) {
    if (!is_state_output(port)) return false;
  }
  return true;
}

const Growth* Signature::growth_of_input(int port) const {
  const auto found =
      std::ranges::find(growths, port, [](const Growth& growth) { return growth.tensor.input; });
  return found == growths.end() ? nullptr : &*found;
}

const Growth* Signature::growth_of_output(int port) const {
  const auto found =
      std::ranges::find(growths, port, [](const Growth& growth) { return growth.tensor.output; });
  return found == growths.end() ? nullptr : &*found;
}

}  // namespace nnc
