#include "soft_backend/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace nnc::soft_backend {
namespace {

// Each list is of words with a space on either side.
constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
    " using virtual void volatile wchar_t while xor xor_eq ";

// Those that may_be_macro does not catch.
constexpr std::string_view kMacros =
    " complex errno i386 imaginary linux math_errhandling mips noreturn stderr stdin stdout unix"
    " L_ctermid L_cuserid L_tmpnam P_tmpdir ";

// What the generated structs declare or mention themselves.
constexpr std::string_view kOwnNames =
    " dims shapes Dims Inputs InputShapes InputSizes Outputs OutputShapes OutputSizes Shape State"
    " Track Tracks size_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t ";

// What standard headers declare in the global namespace, the names of those headers, CMake's own
// targets, and the names that generated code has in scope where it mentions the model's.
constexpr std::string_view kGlobals =
    " abort abs access acos acosh alarm all alloca asin asinh assert atan atan2 atanh atexit atof"
    " atoi atol basename bcopy bsearch bzero calloc cbrt ceil clean clock clone close copysign cos"
    " cosh ctype daemon daylight detail div drem dup endian erf erfc exit exp exp10 exp2 expm1 fabs"
    " fdim features fenv ffs finite floor fma fmax fmin fmod fopen fork free frexp gamma generated"
    " getline gets help hypot ilogb index install inttypes isalpha isfinite isinf isnan isnormal j0"
    " j1 jn kill labs ldexp lgamma limits link locale log log10 log1p log2 logb lrint lround main"
    " malloc math memchr memcmp memcpy memmove memory memset modf nan nearbyint nextafter nice nnc"
    " open package pause pipe posix pow printf pthread puts qsort raise rand random read realloc"
    " remainder remove rename rewind rindex rint round scalb scanf sched select setjmp signal"
    " signbit significand sin sincos sinh sleep sqrt srand stat std stdarg stdbool stddef stdint"
    " stdio stdlib string strings swab sync system tan tanh test tgamma time timezone tm trunc"
    " uint ulong unistd ushort wait wchar wctype write y0 y1 yn Model Params Status ";

constexpr std::size_t kLongestName = 100;
constexpr std::size_t kLongestStem = 90;  // leaves room for a number

bool is_listed(std::string_view words, const std::string& name) {
  return words.find(" " + name + " ") != std::string_view::npos;
}

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Headers define thousands of names such as EOF, INT_MAX and M_PIl, but none such as X or Y_h.
bool may_be_macro(const std::string& name) {
  if (name.starts_with("M_") || name.starts_with("PRI") || name.starts_with("SCN")) return true;
  return std::ranges::count_if(name, is_upper) >= 3 && std::ranges::none_of(name, is_lower);
}

// Letters and digits, with one underscore for whatever lies between them.
std::string words_of(std::string_view text, std::string_view prefix_if_needed) {
  std::string name;
  for (const char c : text.substr(0, kLongestName)) {
    if (is_upper(c) || is_lower(c) || is_digit(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty()) return std::string(prefix_if_needed);
  return is_digit(name[0]) ? fmt::format("{}_{}", prefix_if_needed, name) : name;
}

bool is_reserved(const std::string& name) {
  return is_listed(kKeywords, name) || is_listed(kMacros, name) || is_listed(kOwnNames, name);
}

std::string member_name(std::string_view text) {
  const std::string name = words_of(text, "t");
  if (name.starts_with("NNC_")) return "t_" + name;  // our include guards end in an underscore
  return is_reserved(name) || may_be_macro(name) ? name + "_" : name;
}

}  // namespace

std::vector<std::string> member_names(const std::vector<std::string>& names) {
  std::vector<std::string> members(names.size());
  std::set<std::string> taken;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (member_name(names[i]) == names[i] && taken.insert(names[i]).second) members[i] = names[i];
  }
  std::map<std::string, int> copies;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!members[i].empty()) continue;
    members[i] = member_name(names[i]);
    const std::string stem = words_of(names[i], "t").substr(0, kLongestStem);
    while (!taken.insert(members[i]).second) {
      members[i] = member_name(fmt::format("{}_{}", stem, 1 + ++copies[stem]));
    }
  }
  return members;
}

std::string global_name(std::string_view text) {
  const std::string name = words_of(text, "model");
  // The C library has float and long double twins of its functions, such as expf and expl.
  const bool is_twin = (name.ends_with('f') || name.ends_with('l')) &&
                       is_listed(kGlobals, name.substr(0, name.size() - 1));
  const bool is_taken = is_reserved(name) || is_listed(kGlobals, name) || is_twin ||
                        is_listed(" EOF NULL NAN INFINITY FILE BUFSIZ ", name);
  return is_taken ? name + "_model" : name;
}

std::string comment_text(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char before = i > 0 ? text[i - 1] : ' ';
    const bool ends_line = text.find_first_not_of(' ', i + 1) == std::string_view::npos;
    const bool is_special = (c == '\\' && ends_line) || (c == '?' && before == '?') ||
                            (c == '/' && before == '*') || (c == '*' && before == '/');
    if (c < ' ' || c > '~' || is_special) {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      safe += c;
    }
  }
  return safe;
}

}  // namespace nnc::soft_backend
