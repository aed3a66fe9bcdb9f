// Which keys each query sees, in the terms of the Attention op.
#pragma once

#include "core/passes/attention/choice.h"

namespace nnc::attending {

struct Sight {
  Expr mask{}, begin{}, end{};  // each may be omitted

  // Narrows it to where the literals hold, which are compact and broadcast to [..., keys]. Those
  // that compare a key's position with a number for each query become bounds.
  void narrow(const std::vector<Literal>& literals, const Dim& keys);

  bool has_bounds() const { return begin || end; }
  bool hides() const { return mask || has_bounds(); }
};

}  // namespace nnc::attending
