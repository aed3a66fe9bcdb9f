// Reads a formula that can only have two values, however an exporter spelled it.
#pragma once

#include <optional>

#include "core/builder/expr.h"

namespace nnc::attending {

// A boolean tensor, or its opposite.
struct Literal {
  Expr truth;
  bool holds = true;
};

// One scalar constant where all the literals hold, and another elsewhere.
struct Choice {
  std::vector<Literal> literals{};
  Expr inside{}, outside{};

  // The same with this value inside, if there is such a form.
  std::optional<Choice> with_inside(double value) const;
};

std::optional<Choice> choice_of(const Expr& x);

}  // namespace nnc::attending
