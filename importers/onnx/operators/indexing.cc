// Operators that read or write elements by index or by position.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Expr int64_indices(const Expr& indices) {
  expect_integer(indices, "indices");
  return cast(indices, DType::int64);
}

Translation import_gather(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  return [=](const Exprs& in) { return gather(in[0], in[1], axis); };
}

Translation import_gather_elements(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  return [=](const Exprs& in) { return gather_elements(in[0], in[1], axis); };
}

// Each batch axis becomes one more coordinate, which counts along that axis.
Translation import_gather_nd(NodeReader& node) {
  const std::int64_t batch_axes = node.integer("batch_dims", 0);
  return [=](Builder& builder, const Exprs& in) {
    const Expr indices = int64_indices(in[1]);
    if (batch_axes < 0 || batch_axes >= indices.rank() || batch_axes >= in[0].rank()) {
      invalid("batch_dims is {}, but the inputs are {} and {}", batch_axes, in[0].type(),
              indices.type());
    }
    const Shape one_coordinate = joined(subshape(indices.shape(), 0, indices.rank() - 1), {1});
    Exprs coordinates;
    for (int axis = 0; axis < batch_axes; ++axis) {
      builder.require_equal(indices.dim(axis), in[0].dim(axis), "a batch dimension of the indices");
      coordinates.push_back(
          expand(iota_along(builder, indices.dim(axis), axis, indices.rank()), one_coordinate));
    }
    coordinates.push_back(indices);
    const Expr all = concat(coordinates, -1);
    if (all.dim(-1).value() > in[0].rank()) {
      invalid("indices {} have more coordinates than {} has axes", indices.type(), in[0].type());
    }
    return builder.emit(Gather{0, static_cast<int>(all.dim(-1).value())}, {in[0], all});
  };
}

Fn read_reduction(NodeReader& node) {
  return node.choice<Fn>("reduction", {{"none", Fn::Identity},
                                       {"add", Fn::Sum},
                                       {"mul", Fn::Prod},
                                       {"max", Fn::Max},
                                       {"min", Fn::Min}});
}

Translation import_scatter_elements(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  const Fn reduction = read_reduction(node);
  return [=](const Exprs& in) { return scatter_elements(in[0], in[1], in[2], axis, reduction); };
}

Translation import_scatter_nd(NodeReader& node) {
  const Fn reduction = read_reduction(node);
  return [=](Builder& builder, const Exprs& in) {
    return builder.emit(Scatter{reduction}, {in[0], int64_indices(in[1]), in[2]});
  };
}

Translation import_tensor_scatter(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", -2);
  const bool circular = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  return [=](Builder& builder, const Exprs& in) {
    if (in[0].axis(axis) == 0) invalid("axis must not be that of the batch");
    expect_rank(in[1], in[0].rank(), "update");
    const Expr cache = move_axis(in[0], axis, 1);
    const Expr update = move_axis(in[1], axis, 1);
    const Shape places = {cache.dim(0), update.dim(1)};
    Expr steps = builder.iota(places[1]);
    if (in[2]) steps = steps + reshape(int64_indices(in[2]), {places[0], 1});
    if (circular) steps = binary(Fn::Mod, steps, builder.dim_scalar(cache.dim(1)));
    const Expr rows = iota_along(builder, places[0], 0, 2);
    const Expr coordinates = stack({expand(rows, places), expand(steps, places)}, 2);
    return move_axis(builder.emit(Scatter{}, {cache, coordinates, update}), 1, axis);
  };
}

Translation import_one_hot(NodeReader& node) {
  const std::int64_t given_axis = node.integer("axis", -1);
  const bool counts_from_end = node.opset() >= 11;
  return [=](Builder& builder, const Exprs& in) {
    const int rank = in[0].rank() + 1;
    const int axis = Expr::normalize_axis(given_axis, rank);
    const Dim depth = single_dim(cast(in[1], DType::int64), "depth");
    builder.require_equal(in[2].size(), 2, "the size of `values`");
    const Expr values = reshape(in[2], {2});
    Expr indices = unsqueeze(cast(in[0], DType::int64), {axis});
    if (counts_from_end) {
      indices = select(indices < 0.0, indices + builder.dim_scalar(depth), indices);
    }
    return select(binary(Fn::Equal, indices, iota_along(builder, depth, axis, rank)),
                  element(values, 0, 1), element(values, 0, 0));
  };
}

Translation import_trilu(NodeReader& node) {
  const bool upper = node.flag("upper", true);
  return [=](Builder& builder, const Exprs& in) {
    const Expr& x = in[0];
    expect_rank_at_least(x, 2, "the input");
    const Expr diagonal = in[1] ? as_scalar(in[1], "k") : builder.dim_scalar(0);
    const Expr offsets = builder.iota(x.dim(-1)) - iota_along(builder, x.dim(-2), 0, 2);
    return select(upper ? diagonal <= offsets : offsets <= diagonal, x, scalar_like(x, 0));
  };
}

constexpr Operator kIndexingOperators[] = {
    {"Gather", 1, {2, 2}, 1, import_gather},
    {"GatherElements", 11, {2, 2}, 1, import_gather_elements},
    {"GatherND", 11, {2, 2}, 1, import_gather_nd},
    {"OneHot", 9, {3, 3}, 1, import_one_hot},
    {"Scatter", 9, {3, 3}, 1, import_scatter_elements},
    {"ScatterElements", 11, {3, 3}, 1, import_scatter_elements},
    {"ScatterND", 11, {3, 3}, 1, import_scatter_nd},
    {"TensorScatter", 24, {2, 3}, 1, import_tensor_scatter},
    {"Trilu", 14, {1, 2}, 1, import_trilu},
};

}  // namespace

OperatorTable indexing_operators() { return kIndexingOperators; }

}  // namespace nnc::importer
