// The operators on the text of strings.
#include "core/ops/strings.h"

#include "core/ops/selection.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_string_concat(NodeReader&) {
  return [](const Exprs& in) { return concat_strings(in[0], in[1]); };
}

Translation import_regex_full_match(NodeReader& node) {
  const std::string pattern = node.find<std::string>("pattern").value_or("");
  return [=](const Exprs& in) { return full_match(in[0], pattern); };
}

Translation import_string_split(NodeReader& node) {
  // A negative count, which is no limit, becomes a huge one.
  const auto splitter =
      at_delimiter(node.find<std::string>("delimiter").value_or(""), node.integer("maxsplit", -1));
  return [=](const Exprs& in) { return split_strings(in[0], splitter, "", "StringSplit"); };
}

// Where no word is left, the result is one empty string.
Expr without_words(const Expr& x, const Strings& words, bool minds_case) {
  Builder& builder = x.builder();
  const auto compared = [&](const Expr& strings) {
    return minds_case ? strings : change_case(strings, LetterCase::lower);
  };
  const Expr row = flattened(x);
  const Expr stops = builder.constant(Tensor::from_strings({std::ssize(words)}, words));
  const Expr kept = search(compared(row), compared(stops)) < 0;
  const Expr none = unary(Fn::Not, reduce(Fn::Max, kept, {0}));
  return gather(pad(row, {0}, {1}), true_positions(concat({kept, none}, 0), "StringNormalizer"), 0);
}

Translation import_string_normalizer(NodeReader& node) {
  using enum LetterCase;
  const auto letters = node.choice<std::optional<LetterCase>>(
      "case_change_action", {{"NONE", std::nullopt}, {"LOWER", lower}, {"UPPER", upper}});
  const Strings stop_words = node.find<Strings>("stopwords").value_or(Strings());
  const bool minds_case = node.flag("is_case_sensitive");
  if (const std::string locale = node.find<std::string>("locale").value_or("");
      locale.starts_with("tr") || locale.starts_with("az")) {
    unsupported("the locale {} has its own rules for the letter i", quote(locale));
  }
  return [=](Builder& builder, const Exprs& in) {
    Expr x = in[0];
    if (x.dtype() != DType::string || x.rank() < 1 || x.rank() > 2) {
      invalid("the input is {}, but must be string[C] or string[1, C]", x.type());
    }
    if (x.rank() == 2) builder.require_equal(x.dim(0), 1, "the number of rows");
    if (!stop_words.empty()) x = without_words(x, stop_words, minds_case);
    if (x.rank() < in[0].rank()) x = unsqueeze(x, {0});
    return letters ? change_case(x, *letters) : x;
  };
}

Splitter read_tokens(NodeReader& node) {
  const std::int64_t shortest = positive(node.integer("mincharnum"), "mincharnum");
  const std::optional<Strings> separators = node.find<Strings>("separators");
  const std::string pattern = node.find<std::string>("tokenexp").value_or("");
  if (separators ? separators->empty() : pattern.empty()) {
    invalid("it needs separators or a tokenexp");
  }
  const bool takes_characters = separators ? *separators == Strings{""} : pattern == ".";
  if (takes_characters) return into_matches("(?s).", shortest);
  return separators ? at_patterns(*separators, shortest) : into_matches(pattern, shortest);
}

Splitter with_marks(const Splitter& splitter) {
  return {"marked, " + splitter.name, [=](std::string_view text) {
            Splitter::Pieces pieces = splitter.cut(text);
            pieces.insert(pieces.begin(), "\x02");  // ASCII's start and end of text
            pieces.emplace_back("\x03");
            return pieces;
          }};
}

Translation import_tokenizer(NodeReader& node) {
  const Splitter tokens = read_tokens(node);
  const Splitter splitter = node.flag("mark") ? with_marks(tokens) : tokens;
  const std::string padding = node.get<std::string>("pad_value");
  return [=](const Exprs& in) { return split_strings(in[0], splitter, padding, "Tokenizer")[0]; };
}

constexpr std::string_view kNeedsHeap = "not in generated code";

constexpr Operator kStringsOperators[] = {
    {"RegexFullMatch", 20, {1, 1}, 1, import_regex_full_match, kNeedsHeap},
    {"StringConcat", 20, {2, 2}, 1, import_string_concat, kNeedsHeap},
    {"StringNormalizer",
     10,
     {1, 1},
     1,
     import_string_normalizer,
     "no Turkish or Azeri locale; in generated code, only case-sensitive stop words"},
    {"StringSplit", 20, {1, 1}, 2, import_string_split, kNeedsHeap},
    {"com.microsoft.Tokenizer", 1, {1, 1}, 1, import_tokenizer, kNeedsHeap},
};

}  // namespace

OperatorTable strings_operators() { return kStringsOperators; }

}  // namespace nnc::importer
