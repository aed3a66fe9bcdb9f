// TfIdfVectorizer on integers. Each window of the input is compared with each n-gram of the pool.
#include <algorithm>

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// The n-grams of one length.
struct Grams {
  Tensor tokens;   // [count, length]
  Tensor columns;  // [count, 1], where each goes in the output
  Tensor weights;  // [count, 1]
};

std::vector<Grams> read_pool(NodeReader& node, const Extents& columns) {
  if (node.has("pool_strings")) unsupported("string tensors are not supported");
  const Extents pool = node.get<Extents>("pool_int64s");
  const Floats given_weights = node.reals("weights", Floats(columns.size(), 1));
  expect_count(given_weights.size(), columns.size(), "weights");
  const std::vector<double> weights(given_weights.begin(), given_weights.end());
  Extents starts = node.get<Extents>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts.front() < 0 || !std::is_sorted(starts.begin(), starts.end())) {
    invalid("ngram_counts must be ascending positions in the pool");
  }

  std::vector<Grams> by_length;
  std::int64_t first = 0;
  for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
    const auto tokens =
        std::span(pool).subspan(starts[length - 1], starts[length] - starts[length - 1]);
    const std::int64_t count = std::ssize(tokens) / length;
    if (count * length != std::ssize(tokens) || first + count > std::ssize(columns)) {
      invalid("the pool's {}-grams do not fit ngram_counts and ngram_indexes", length);
    }
    by_length.push_back(
        {Tensor::from_integers(DType::int64, {count, length}, tokens),
         Tensor::from_integers(DType::int64, {count, 1}, std::span(columns).subspan(first, count)),
         Tensor::from_doubles(DType::float32, {count, 1},
                              std::span(weights).subspan(first, count))});
    first += count;
  }
  return by_length;
}

// How often each of `grams` [count, length] occurs in each of `rows`: float32 [count, rows].
Expr occurrences(const Expr& rows, const Expr& grams, std::int64_t most_skipped) {
  Builder& builder = rows.builder();
  const Dim& length = grams.dim(1);
  Expr total = builder.full(DType::float32, {grams.dim(0), rows.dim(0)}, 0);
  for (std::int64_t skipped = 0; skipped <= (length == 1 ? 0 : most_skipped); ++skipped) {
    const Dim windows = max(rows.dim(1) - (length - 1) * (skipped + 1), 0);
    if (windows == 0) break;
    if (const std::int64_t most = builder.options().limits.max_unroll; skipped > most) {
      over_limit("max_skip_count is more than {}; raise the limit with --max-unroll", most);
    }
    const Expr taps =
        iota_along(builder, windows, 0, 2) + builder.iota(length) * builder.dim_scalar(skipped + 1);
    const Expr equal = binary(Fn::Equal, gather(rows, taps, 1), unsqueeze(grams, {1, 2}));
    const Expr found = cast(reduce(Fn::Min, equal, {3}, false), DType::float32);
    total = total + reduce(Fn::Sum, found, {2}, false);
  }
  return total;
}

Translation import_tf_idf(NodeReader& node) {
  enum class Mode { tf, idf, tf_idf };
  node.get<std::string>("mode");
  const auto mode =
      node.choice<Mode>("mode", {{"TF", Mode::tf}, {"IDF", Mode::idf}, {"TFIDF", Mode::tf_idf}});
  const Range lengths = {node.integer("min_gram_length"), node.integer("max_gram_length")};
  const std::int64_t most_skipped = node.integer("max_skip_count");
  const Extents columns = node.get<Extents>("ngram_indexes");
  if (most_skipped < 0 || columns.empty() || std::ranges::min(columns) < 0) {
    invalid("max_skip_count and ngram_indexes must be given, and not negative");
  }
  const Dim width = Dim(std::ranges::max(columns)) + 1;
  const std::vector<Grams> pool = read_pool(node, columns);

  return [=](Builder& builder, const Exprs& in) {
    expect_integer(in[0], "the input");
    const bool one_row = in[0].rank() == 1;
    const Expr rows = cast(one_row ? unsqueeze(in[0], {0}) : in[0], DType::int64);
    expect_rank(rows, 2, "the input");
    Expr y = builder.full(DType::float32, {width, rows.dim(0)}, 0);
    for (const Grams& grams : pool) {
      if (!lengths.contains(grams.tokens.extents()[1]) || grams.tokens.size() == 0) continue;
      Expr scores = occurrences(rows, builder.constant(grams.tokens), most_skipped);
      if (mode == Mode::idf) scores = unary(Fn::Clip, scores, 0, 1);
      if (mode != Mode::tf) scores = scores * builder.constant(grams.weights);
      y = builder.emit(Scatter{Fn::Sum}, {y, builder.constant(grams.columns), scores});
    }
    return one_row ? squeeze(y, {1}) : transpose(y, {1, 0});
  };
}

constexpr Operator kOperators[] = {
    {"TfIdfVectorizer", 9, {1, 1}, 1, import_tf_idf, "integers only; time grows with the pool"},
};

}  // namespace

OperatorTable ngram_operators() { return kOperators; }

}  // namespace nnc::importer
