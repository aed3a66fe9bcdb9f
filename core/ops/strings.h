// What reads or makes the text of strings. Each is a Text op, so it runs in the interpreter and in
// constant folding. Moving strings, comparing them and looking them up need nothing from here.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/builder/expr.h"

namespace nnc::ops {

Expr concat_strings(const Expr& a, const Expr& b);  // broadcast together

// A character at a time, by Unicode's simple mappings. Bytes that are not UTF-8 stay.
enum class LetterCase { lower, upper };
Expr change_case(const Expr& x, LetterCase to);

// Patterns have RE2's syntax.
Expr full_match(const Expr& x, const std::string& pattern);

// Reals get 8 significant digits, and NaN, INF and -INF. Text that is no number is an error.
Expr format_numbers(const Expr& x);
Expr parse_numbers(const Expr& x, DType to);  // gives int64 or float64, to be cast to that

// int64 numbers that sort as the strings' bytes do.
Expr string_ranks(const Expr& x);

// Cuts a string into pieces.
struct Splitter {
  using Pieces = std::vector<std::string_view>;

  std::string name;  // equal names cut alike
  std::function<Pieces(std::string_view)> cut;
};

// Cuts at most `most_cuts` times: at a delimiter, or without one at runs of white space, which also
// goes from both ends. The empty string has no pieces.
Splitter at_delimiter(const std::string& delimiter, std::uint64_t most_cuts);
// These two drop a piece of fewer than `shortest` characters.
Splitter at_patterns(const std::vector<std::string>& separators, std::int64_t shortest);
Splitter into_matches(const std::string& pattern, std::int64_t shortest);

// The pieces on a new last axis, padded to the most that a string has, and their int64 counts. The
// length of that axis is a symbol named `symbol`.
Exprs split_strings(const Expr& x, const Splitter& splitter, const std::string& padding,
                    const std::string& symbol);

}  // namespace nnc::ops
