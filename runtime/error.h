// The one exception that nnc throws. Its kind says whose fault it is.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace nnc {

class Error : public std::runtime_error {
 public:
  enum class Kind {
    invalid,      // the model or the data is wrong
    unsupported,  // it may be right, but nnc does not run it
    limit,        // it is past a limit that the user can raise
    undecided,    // it needs a value that is known only at run time
    internal,     // our bug
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

  // The same error, with the file, node or input that it is about in front. Of many places only
  // the outermost and the innermost are named, so that the message soon gets to its reason.
  Error within(std::string_view place) const;

 private:
  struct Trail;

  Kind kind_;
  std::shared_ptr<const Trail> trail_;  // null until it has a place
};

[[noreturn]] void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(Error::Kind::invalid, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(Error::Kind::unsupported, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void over_limit(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(Error::Kind::limit, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void undecided(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(Error::Kind::undecided, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void internal_error(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(Error::Kind::internal, format, fmt::make_format_args(args...));
}

// Calls `action`, and puts `place` in front of its error.
template <class Action>
auto about(std::string_view place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(place);
  }
}

// Users' text with control characters and invalid UTF-8 escaped, so that it is safe on a terminal.
std::string printable(std::string_view text);
// The same, in single quotes.
std::string quote(std::string_view text);

// The elements, each as `spell` gives it, with a separator between them.
template <class Elements, class Spell = std::identity>
std::string join(const Elements& elements, std::string_view separator = ", ", Spell spell = {}) {
  std::string text;
  for (bool is_first = true; const auto& element : elements) {
    if (!std::exchange(is_first, false)) text += separator;
    text += std::invoke(spell, element);
  }
  return text;
}

// The base of a fmt::formatter for a type that has a `to_string`.
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace nnc
