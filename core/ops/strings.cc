#include "core/ops/strings.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include "core/ops/basics.h"

namespace nnc::ops {
namespace {

using Operands = std::span<const Tensor>;
using Pattern = std::shared_ptr<const RE2>;

constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

Expr emit_text(std::string name, const Exprs& inputs, DType to, TextFunction function,
               std::optional<Dim> width = {}) {
  auto shared = std::make_shared<const TextFunction>(std::move(function));
  return inputs[0].builder().emit(Text{std::move(name), to, std::move(width), shared}, inputs);
}

// The type of the elements that a function of strings gives.
template <class T>
constexpr DType kDTypeOf = std::is_same_v<T, std::string> ? DType::string
                           : std::is_same_v<T, bool>      ? DType::boolean
                           : std::is_same_v<T, double>    ? DType::float64
                                                          : DType::int64;

// Calls `function` with the inputs and each position in them.
template <class Function>
Expr for_each_element(std::string name, const Exprs& inputs, Function function) {
  using T = std::invoke_result_t<Function, Operands, std::int64_t>;
  return emit_text(std::move(name), inputs, kDTypeOf<T>,
                   [=](Operands in, Tensor& out, [[maybe_unused]] StringTable& strings) {
                     for (std::int64_t i = 0; i < out.size(); ++i) {
                       if constexpr (kDTypeOf<T> == DType::string) {
                         out.as<StringCode>()[i] = strings.intern(function(in, i));
                       } else {
                         out.as<T>()[i] = function(in, i);
                       }
                     }
                   });
}

const Expr& expect_strings(const Expr& x) {
  if (x.dtype() != DType::string) invalid("the input must hold strings, but is {}", x.type());
  return x;
}

template <class Function>
Expr for_each_string(std::string name, const Expr& x, Function function) {
  return for_each_element(std::move(name), {expect_strings(x)}, [=](Operands in, std::int64_t i) {
    return function(in[0].string_at(i));
  });
}

// ---- Characters

// The first one's code point and length. A byte that starts none is -1, and counts as one.
std::pair<std::int32_t, std::size_t> first_character(std::string_view text) {
  std::int32_t point = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                     std::ssize(text), &point);
  return {point, size > 0 ? size : 1};
}

std::int64_t count_characters(std::string_view text) {
  std::int64_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(first_character(text).second);
  return count;
}

std::string in_case(std::string_view text, LetterCase to) {
  constexpr std::int32_t kSharpS = 0xdf;  // utf8proc gives it a capital, and Unicode does not
  std::string result;
  while (!text.empty()) {
    const auto [point, size] = first_character(text);
    if (point < 0 || point == kSharpS) {
      result += text.substr(0, size);
    } else {
      std::uint8_t bytes[4];
      const auto changed = (to == LetterCase::lower ? utf8proc_tolower : utf8proc_toupper)(point);
      result.append(bytes, bytes + utf8proc_encode_char(changed, bytes));
    }
    text.remove_prefix(size);
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

// ---- Numbers

template <class Number>
std::optional<Number> read_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

double parse_real(std::string_view text) {
  if (const auto real = read_number<double>(text)) return *real;
  invalid("the string {} is not a number that float64 holds", quote(text));
}

// Its low 64 bits. A fraction is dropped, as it is from a real.
std::int64_t parse_integer(std::string_view text) {
  if (const auto integer = read_number<std::int64_t>(text)) return *integer;
  if (const auto large = read_number<std::uint64_t>(text)) return static_cast<std::int64_t>(*large);
  const std::optional<double> real = read_number<double>(text);
  if (real && std::abs(*real) < 0x1p63) return static_cast<std::int64_t>(*real);
  invalid("the string {} is not an integer of 64 bits", quote(text));
}

std::string format_real(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  return fmt::format("{:.8g}", value);
}

// ---- Patterns

Pattern compile_pattern(const std::string& text) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto pattern = std::make_shared<const RE2>(text, options);
  if (pattern->ok()) return pattern;
  invalid("the pattern {} is wrong: {}", quote(text), printable(pattern->error()));
}

// Where the first match at or after `start` begins and ends.
std::optional<std::pair<std::size_t, std::size_t>> find_match(const RE2& pattern,
                                                              std::string_view text,
                                                              std::size_t start) {
  re2::StringPiece match;
  if (start >= text.size() ||
      !pattern.Match({text.data(), text.size()}, start, text.size(), RE2::UNANCHORED, &match, 1)) {
    return std::nullopt;
  }
  const std::size_t begin = match.data() - text.data();
  return std::pair(begin, begin + match.size());
}

std::size_t after_character(std::string_view text, std::size_t position) {
  return std::min(position + first_character(text.substr(position)).second, text.size());
}

void add_between_matches(const RE2& separator, std::string_view text, Splitter::Pieces& pieces) {
  std::size_t start = 0;
  while (const auto match = find_match(separator, text, start)) {
    const auto [begin, end] = *match;
    pieces.push_back(text.substr(start, begin - start));
    start = end > begin ? end : after_character(text, begin);
  }
  pieces.push_back(text.substr(start));
}

// The most pieces that a program has memory for. It grows in large steps, since a run that needs
// another amount needs another program.
std::int64_t room_for_pieces(const Expr& most) {
  constexpr std::int64_t kLeast = 64;
  constexpr std::int64_t kGrowth = 8;
  Builder& builder = most.builder();
  // Only runs have a use for it, and they have samples.
  if (!builder.context().samples) return kLeast;
  const Expr room = for_each_element("room", {most}, [](Operands in, std::int64_t) {
    std::int64_t enough = kLeast;
    while (enough < in[0].as<std::int64_t>()[0]) enough *= kGrowth;
    return enough;
  });
  return builder.decide_integers(room)[0];
}

}  // namespace

Expr concat_strings(const Expr& a, const Expr& b) {
  const Shape shape = a.builder().broadcast(expect_strings(a).shape(), expect_strings(b).shape());
  return for_each_element("concat", {expand(a, shape), expand(b, shape)},
                          [](Operands in, std::int64_t i) {
                            return std::string(in[0].string_at(i)) += in[1].string_at(i);
                          });
}

Expr change_case(const Expr& x, LetterCase to) {
  return for_each_string(to == LetterCase::lower ? "lower case" : "upper case", x,
                         [=](std::string_view text) { return in_case(text, to); });
}

Expr full_match(const Expr& x, const std::string& pattern) {
  return for_each_string(fmt::format("match {:?}", pattern), x,
                         [compiled = compile_pattern(pattern)](std::string_view text) {
                           return RE2::FullMatch({text.data(), text.size()}, *compiled);
                         });
}

Expr format_numbers(const Expr& x) {
  const DType integers = x.dtype() == DType::uint64 ? DType::uint64 : DType::int64;
  const DType widest = is_float(x.dtype()) ? DType::float64 : integers;
  return for_each_element("format", {cast(x, widest)}, [=](Operands in, std::int64_t i) {
    return widest == DType::float64 ? format_real(in[0].as<double>()[i])
           : widest == DType::int64 ? std::to_string(in[0].as<std::int64_t>()[i])
                                    : std::to_string(in[0].as<std::uint64_t>()[i]);
  });
}

Expr parse_numbers(const Expr& x, DType to) {
  return is_integer(to) ? for_each_string("parse integer", x, parse_integer)
                        : for_each_string("parse real", x, parse_real);
}

Expr string_ranks(const Expr& x) {
  return emit_text("rank", {x}, DType::int64, [](Operands in, Tensor& out, StringTable&) {
    std::map<std::string_view, std::int64_t> ranks;
    for (std::int64_t i = 0; i < out.size(); ++i) ranks[in[0].string_at(i)];
    for (std::int64_t next = 0; auto& [text, rank] : ranks) rank = next++;
    for (std::int64_t i = 0; i < out.size(); ++i) {
      out.as<std::int64_t>()[i] = ranks[in[0].string_at(i)];
    }
  });
}

Splitter at_delimiter(const std::string& delimiter, std::uint64_t most_cuts) {
  return {fmt::format("at {:?} up to {}", delimiter, most_cuts), [=](std::string_view text) {
            Splitter::Pieces pieces;
            if (delimiter.empty()) text = trimmed(text);
            if (text.empty()) return pieces;
            while (pieces.size() < most_cuts) {
              const std::size_t end =
                  delimiter.empty() ? text.find_first_of(kWhiteSpace) : text.find(delimiter);
              if (end == std::string_view::npos) break;
              pieces.push_back(text.substr(0, end));
              text.remove_prefix(delimiter.empty() ? text.find_first_not_of(kWhiteSpace, end)
                                                   : end + delimiter.size());
            }
            pieces.push_back(text);
            return pieces;
          }};
}

Splitter at_patterns(const std::vector<std::string>& separators, std::int64_t shortest) {
  std::string name = fmt::format("of {} or more between", shortest);
  std::vector<Pattern> patterns;
  for (const std::string& separator : separators) {
    name += fmt::format(" {:?}", separator);
    patterns.push_back(compile_pattern(separator));
  }
  return {name, [=](std::string_view text) {
            Splitter::Pieces pieces = {text};
            for (const Pattern& pattern : patterns) {
              for (const std::string_view piece : std::exchange(pieces, {})) {
                add_between_matches(*pattern, piece, pieces);
              }
              std::erase_if(pieces, [&](auto piece) { return count_characters(piece) < shortest; });
            }
            return pieces;
          }};
}

Splitter into_matches(const std::string& pattern, std::int64_t shortest) {
  return {fmt::format("of {} or more that match {:?}", shortest, pattern),
          [=, compiled = compile_pattern(pattern)](std::string_view text) {
            Splitter::Pieces pieces;
            std::size_t start = 0;
            while (const auto match = find_match(*compiled, text, start)) {
              const auto [begin, end] = *match;
              const std::string_view piece = text.substr(begin, end - begin);
              const bool is_kept = !piece.empty() && count_characters(piece) >= shortest;
              if (is_kept) pieces.push_back(piece);
              start = is_kept ? end : after_character(text, begin);
            }
            return pieces;
          }};
}

Exprs split_strings(const Expr& x, const Splitter& splitter, const std::string& padding,
                    const std::string& symbol) {
  Builder& builder = x.builder();
  const Expr counts = for_each_string(
      "count pieces " + splitter.name, x,
      [=](std::string_view text) { return static_cast<std::int64_t>(splitter.cut(text).size()); });
  const Expr most = reduce(Fn::Max, concat({flattened(counts), builder.dim_vector({0})}, 0), {0});
  const auto fill = [=](Operands in, Tensor& out, StringTable& strings) {
    const std::size_t width = out.extents().back();
    StringCode* code = out.as<StringCode>().data();
    for (std::int64_t i = 0; i < in[0].size(); ++i) {
      Splitter::Pieces pieces = splitter.cut(in[0].string_at(i));
      pieces.resize(width, padding);
      for (const std::string_view piece : pieces) *code++ = strings.intern(piece);
    }
  };
  return {emit_text(fmt::format("pieces {}, then {:?}", splitter.name, padding), {x}, DType::string,
                    fill, builder.measure(most, symbol, {0, room_for_pieces(most)})),
          counts};
}

}  // namespace nnc::ops
