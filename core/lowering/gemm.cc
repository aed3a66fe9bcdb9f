#include "core/lowering/gemm.h"

#include <array>

#include "core/ir/weights.h"
#include "core/lowering/gemm_calls.h"
#include "core/lowering/integer_product.h"
#include "core/lowering/panels.h"

namespace nnc {
namespace {

// Two run-time tensors go to BLAS from this many rows, columns and terms on.
constexpr std::int64_t kBlasMinExtent = 1024;
// Run-time weights that so few tiles of rows read are not worth packing.
constexpr std::int64_t kUnpackedMaxTiles = 4;
// Dot products win where the columns would leave most of a vector empty, and runs are long.
constexpr std::int64_t kDotMaxColumns = 3;
constexpr std::int64_t kDotMinRunPerColumn = 8;

bool has_blas(const Emitter& emit) {
  return emit.target().kernels.find("openblas_gemm<float>") != nullptr;
}

bool prefers_blas(const Emitter& emit, const Product& p) {
  if (!is_float(p.out.dtype) || !has_blas(emit)) return false;
  if (emit.options().gemm != GemmProvider::automatic) return insists_on_blas(emit);
  if (p.out.dtype == DType::float64) return true;
  return !Emitter::is_constant(p.a) && !Emitter::is_constant(p.b) &&
         provably_le(kBlasMinExtent, min(p.rows(), min(p.depth(), p.columns())));
}

void emit_depthwise(Emitter& emit, const Product& p) {
  const WeightEncoding encoding = encoding_of(emit, p.b);
  const View panels = encoding.is_coded()
                          ? widen_panels(emit, prepare_panels(emit, {p.b}, encoding), encoding)
                          : prepare_panels(emit, {p.b});
  emit_packed(emit, "packed_depthwise", p, panels);
}

// Where many rows read few weights, widening those costs next to nothing. Integers are quicker
// still, unless a row's products are too few to pay for rounding it.
bool suits_widening(const Emitter& emit, const Product& p, const WeightEncoding& encoding) {
  constexpr std::int64_t kFewestRows = 24, kFewestColumns = 64, kFewestTerms = 64;
  const std::int64_t most_weights =
      emit.profile().scarce == kernels::Scarce::ram ? 1 << 10 : 1 << 16;
  const bool suits_integers = encoding.rounds_activations &&
                              provably_le(kFewestColumns, p.columns()) &&
                              provably_le(kFewestTerms, p.depth());
  return !suits_integers && provably_le(kFewestRows, p.rows()) &&
         provably_le(p.b.size(), most_weights);
}

// Where the model itself allows rounding, it expects ONNX Runtime's.
bool rounds_by_block(const Emitter& emit, const Product& p) {
  const NarrowConstant* source = emit.narrow_source(p.b);
  return source && source->rounds_activations;
}

void emit_coded(Emitter& emit, const Product& p, WeightEncoding encoding) {
  const View panels = prepare_panels(emit, {p.b}, encoding);
  encoding.rounds_by_block = rounds_by_block(emit, p);
  if (!encoding.rounds_by_block && suits_widening(emit, p, encoding)) {
    return emit_packed(emit, "packed_gemm", p, widen_panels(emit, panels, encoding));
  }
  emit_packed(emit, "packed_coded_gemm", p, panels, encoding);
}

bool suits_dot_products(const Emitter& emit, const Product& p) {
  // Summing the lanes of each result costs as much as this many terms of a desktop's full tile.
  constexpr std::int64_t kTermsOfResult = 24, kManyRows = 64;
  if (emit.profile().is_desktop() && p.rows().typical() >= kManyRows &&
      provably_lt(p.depth(), p.columns() * kTermsOfResult)) {
    return false;
  }
  const LoopNest depth = merge_loops(std::array{p.depth_of_a()});
  return provably_le(p.columns(), kDotMaxColumns) && depth.strides[0].back() == 1 &&
         provably_le(p.columns() * kDotMinRunPerColumn, depth.extents.back());
}

// Whether a single row may read so many weights that they do not stay in a desktop's first cache.
bool may_be_lone_row(const Emitter& emit, const Product& p) {
  constexpr std::int64_t kFewestWeights = 1 << 13;
  return &emit.profile() == &kernels::kDefaultProfile && Emitter::is_constant(p.b) &&
         p.groups() == 1 && p.rows().range().min <= 1 && provably_le(kFewestWeights, p.b.size());
}

// Each column as a panel of its own.
View prepare_columns(Emitter& emit, const Product& p) {
  const View columns = emit.widened(p.b).moved(p.b.rank() - 1, 1);
  return prepare_dense(emit, columns, {p.groups(), p.columns(), p.depth(), 1});
}

// Run-time weights are seen as panels where they lie, if that is possible and pays.
View panels_for(Emitter& emit, const Product& p) {
  const std::int64_t width = emit.profile().panel_width;
  const std::int64_t most_rows = kUnpackedMaxTiles * emit.profile().tile_rows;
  const bool stay = !emit.profile().walks_panels() && p.b.dtype == DType::float32 &&
                    !Emitter::is_constant(p.b) && provably_le(p.rows(), most_rows) &&
                    p.columns() % width == 0 && p.b.is_adjacent(p.b.rank() - 1);
  const auto matrices = stay ? p.b.reshaped({p.groups(), p.depth(), p.columns()}) : std::nullopt;
  if (!matrices) return prepare_panels(emit, {p.b});
  return matrices->split(2, p.columns() / width, width).moved(2, 1);
}

}  // namespace

bool Product::is_depthwise() const {
  const bool has_own_zeros = integers && integers->row_zeros && integers->row_zeros->rank() != 0;
  return columns() == 1 && groups() != 1 && a.strides[0] == 1 && out.strides[0] == 1 &&
         !has_own_zeros;
}

Product Product::with_groups_as_columns() const {
  const auto turn = [](View& view) {
    view = view.at(view.rank() - 1, 0).moved(0, view.rank() - 2).with_axis(0);
  };
  Product p = *this;
  p.a = a.at(0, 0).with_axis(0);
  turn(p.b);
  turn(p.out);
  if (bias) turn(*p.bias);
  if (residual) turn(*p.residual);
  if (!integers) return p;
  IntegerEpilogue& epilogue = *p.integers;
  for (std::optional<View>* values : {&epilogue.weights_zero, &epilogue.mantissas, &epilogue.shifts,
                                      &epilogue.scales, &epilogue.addends}) {
    if (*values) turn(**values);
  }
  return p;
}

void emit_product(Emitter& emit, const Product& p) {
  if (p.out.size() == 0) return;
  if (p.integers) return emit_integer_product(emit, p);
  if (p.out.dtype == DType::float32 && p.is_depthwise()) {
    return emit_depthwise(emit, p.with_groups_as_columns());
  }
  if (prefers_blas(emit, p)) return emit_unpacked(emit, "openblas_gemm", p);
  if (p.out.dtype != DType::float32) return emit_unpacked(emit, "plain_gemm", p);
  if (suits_dot_products(emit, p) && !rounds_by_block(emit, p))
    return emit_packed(emit, "packed_dot", p, prepare_columns(emit, p));
  WeightEncoding encoding = encoding_of(emit, p.b);
  if (encoding.is_coded()) return emit_coded(emit, p, encoding);
  if (encoding.element == DType::float32) encoding.element = p.panel_type;
  const char* kernel = may_be_lone_row(emit, p) ? "packed_row_gemm" : "packed_gemm";
  if (is_half(encoding.element)) {
    return emit_packed(emit, kernel, p, prepare_panels(emit, {p.b}, encoding), encoding);
  }
  if (p.skips_zeros) kernel = "packed_sparse_gemm";
  emit_packed(emit, kernel, p, panels_for(emit, p));
}

bool insists_on_blas(const Emitter& emit) {
  return emit.options().gemm == GemmProvider::openblas && has_blas(emit);
}

}  // namespace nnc
