// TfIdfVectorizer. Each window of the input is looked up among the n-grams of the pool.
#include <algorithm>

#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/ml_common.h"

namespace nnc::importer {
namespace {

// The n-grams of one length.
struct Grams {
  std::int64_t start;  // in the pool
  std::int64_t length;
  Tensor columns;  // [count, 1], where each goes in the output
  Tensor weights;  // [count, 1]
};

std::vector<Grams> read_grams(NodeReader& node, std::int64_t pool_size, const Extents& columns) {
  const Floats given_weights = node.reals("weights", Floats(columns.size(), 1));
  expect_count(given_weights.size(), columns.size(), "weights");
  const std::vector<double> weights(given_weights.begin(), given_weights.end());
  Extents starts = node.get<Extents>("ngram_counts");
  starts.push_back(pool_size);
  if (starts.front() < 0 || !std::is_sorted(starts.begin(), starts.end())) {
    invalid("ngram_counts must be ascending positions in the pool");
  }

  std::vector<Grams> by_length;
  std::int64_t first = 0;
  for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
    const std::int64_t tokens = starts[length] - starts[length - 1];
    const std::int64_t count = tokens / length;
    if (count * length != tokens || first + count > std::ssize(columns)) {
      invalid("the pool's {}-grams do not fit ngram_counts and ngram_indexes", length);
    }
    by_length.push_back(
        {starts[length - 1], length,
         Tensor::from_integers(DType::int64, {count, 1}, std::span(columns).subspan(first, count)),
         Tensor::from_doubles(DType::float32, {count, 1},
                              std::span(weights).subspan(first, count))});
    first += count;
  }
  return by_length;
}

// Which of `grams` [count, length] each of `windows` [..., length] is, or -1. The search goes a
// token at a time, and names a prefix by the last gram that starts with it.
Expr find_grams(const Expr& windows, const Expr& grams) {
  const auto tokens = [](const Expr& x, std::int64_t i) { return element(x, -1, i); };
  Expr found = search(tokens(windows, 0), tokens(grams, 0));
  Expr own = search(tokens(grams, 0), tokens(grams, 0));
  const Expr base = grams.builder().dim_scalar(grams.dim(0) + 1);
  for (std::int64_t i = 1; i < grams.dim(1).value(); ++i) {
    const auto extended = [&](const Expr& prefix, const Expr& x) {
      return prefix * base + search(tokens(x, i), tokens(grams, i));
    };
    const Expr keys = extended(own, grams);
    found = search(extended(found, windows), keys);
    own = search(keys, keys);
  }
  return found;
}

// How often each of `grams` [count, length] occurs in each of `rows`: float32 [count, rows].
Expr occurrences(const Expr& rows, const Expr& grams, std::int64_t most_skipped) {
  Builder& builder = rows.builder();
  const Dim& length = grams.dim(1);
  // A last line takes the windows that are no gram.
  Expr total = builder.full(DType::float32, {grams.dim(0) + 1, rows.dim(0)}, 0);
  for (std::int64_t skipped = 0; skipped <= (length == 1 ? 0 : most_skipped); ++skipped) {
    const Dim windows = max(rows.dim(1) - (length - 1) * (skipped + 1), 0);
    if (windows == 0) break;
    if (const std::int64_t most = builder.options().limits.max_unroll; skipped > most) {
      over_limit("max_skip_count is more than {}; raise the limit with --max-unroll", most);
    }
    const Expr taps =
        iota_along(builder, windows, 0, 2) + builder.iota(length) * builder.dim_scalar(skipped + 1);
    const Expr found = find_grams(gather(rows, taps, 1), grams);
    const Expr row_numbers = expand(iota_along(builder, rows.dim(0), 0, 2), found.shape());
    total = builder.emit(Scatter{Fn::Sum}, {total, stack({found, row_numbers}, 2),
                                            builder.full(DType::float32, found.shape(), 1)});
  }
  return slice(total, 0, 0, grams.dim(0));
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
  const Tensor pool = get_list(node, {.integers = "pool_int64s", .strings = "pool_strings"});
  const std::vector<Grams> by_length = read_grams(node, pool.size(), columns);

  return [=](Builder& builder, const Exprs& in) {
    const bool one_row = in[0].rank() == 1;
    const Expr rows = one_row ? unsqueeze(in[0], {0}) : in[0];
    expect_rank(rows, 2, "the input");
    Expr y = builder.full(DType::float32, {width, rows.dim(0)}, 0);
    for (const Grams& grams : by_length) {
      const std::int64_t count = grams.columns.size();
      if (!lengths.contains(grams.length) || count == 0) continue;
      const Expr tokens = slice(builder.constant(pool), 0, grams.start, count * grams.length);
      Expr scores = occurrences(rows, reshape(tokens, {count, grams.length}), most_skipped);
      if (mode == Mode::idf) scores = unary(Fn::Clip, scores, 0, 1);
      if (mode != Mode::tf) scores = scores * builder.constant(grams.weights);
      y = builder.emit(Scatter{Fn::Sum}, {y, builder.constant(grams.columns), scores});
    }
    return one_row ? squeeze(y, {1}) : transpose(y, {1, 0});
  };
}

constexpr Operator kOperators[] = {
    {"TfIdfVectorizer", 9, {1, 1}, 1, import_tf_idf},
};

}  // namespace

OperatorTable ngram_operators() { return kOperators; }

}  // namespace nnc::importer
