#include "core/lowering/strips/loop.h"

#include <algorithm>

#include "core/lowering/lowering.h"
#include "core/lowering/sharing.h"
#include "kernels/integer_layout.h"

namespace nnc::strips {
namespace {

// Consecutive rows of an image.
struct RowRange {
  Dim first;
  Dim count;
};

// Memory that holds an image from some row on.
struct HeldRows {
  View view;
  Dim first_row = 0;

  View at(const RowRange& rows) const {
    return view.sliced(kRowAxis, rows.first - first_row, rows.count);
  }
};

class LoopEmitter {
 public:
  LoopEmitter(Emitter& emit, GraphLowering& graph, const Strips& strips)
      : emit_(emit),
        graph_(graph),
        chain_(strips.chain),
        scale_(strips.scale),
        stores_(chain_.images.size()) {}

  void emit() {
    Emitter::Label outer = emit_.set_label({});
    for (const Image& image : chain_.images) allocate_whole(image);
    if (chain_.has_bands) {
      cut_range(emit_, chain_.thinnest_strips(), 1, emit_.threads(),
                [&](const Dim& first, const Dim& count) {
                  emit_band(Band{first, count});
                });
    } else {
      emit_band(std::nullopt);
    }
    emit_.set_label(std::move(outer));

    if (chain_.spent) allow_overlap(chain_.images[*chain_.spent], chain_.result());
    for (const Image& image : chain_.images) {
      if (image.maker >= 0 && image.is_whole) graph_.bind(image.value, *store(image).whole);
    }
  }

 private:
  struct Store {
    std::optional<View> whole{}, window{};
    HeldRows held{};  // where this trip's readers find it, inside any margins
  };

  Store& store(const Image& image) { return stores_[&image - chain_.images.data()]; }
  const Image& image_of(const Value* value) const { return chain_.images[chain_.index_of(value)]; }

  Emitter::Label label_of_loop() const {
    const Image& result = chain_.result();
    return {fmt::format("strips of height {}", pace_->rate(result)),
            fmt::format("{} -> {}", chain_.images[0].type().shape, result.type().shape)};
  }

  void label_as_reader_of(const Image& image) {
    emit_.set_label(graph_.label_of(*chain_.layers[image.last_reader].node));
  }

  void emit_band(const std::optional<Band>& band) {
    pace_.emplace(chain_, scale_, band);
    for (const Image& image : chain_.images) allocate_window(image);
    emit_.repeat(pace_->trips(), std::nullopt, [&](const Dim& trip) {
      emit_trip(trip);
      emit_.set_label(label_of_loop());
    });
  }

  void allocate_whole(const Image& image) {
    if (!image.is_whole) return;
    const auto& [dtype, shape] = image.type();
    const Extents order = channels_last(static_cast<int>(shape.size()));
    Store& own = store(image);
    own.whole = image.maker < 0 ? graph_.view(image.value) : emit_.allocate(dtype, shape, order);
    own.held = {*own.whole};
  }

  void allocate_window(const Image& image) {
    if (!image.has_window) return;
    const auto& [dtype, shape] = image.type();
    Extents order = channels_last(static_cast<int>(shape.size()));
    Store& own = store(image);
    std::swap(order[0], order[1]);  // a row of every image in the batch is one piece
    own.window = emit_.allocate_with_slack(dtype, image.window_shape(pace_->rate(image)), order,
                                           kernels::kIntegerOverread);
    if (image.padding || image.kept > 0) roll(image, 0, 0, /*pads=*/true);
  }

  // Of the rows after those that are `kept`, so many are `inside` the image.
  void roll(const Image& image, std::int64_t kept, const Dim& inside, bool pads) {
    const View& window = *store(image).window;
    const Dim row = window.size() / window.shape[kRowAxis] * element_size(window.dtype);
    const Operand padding = emit_.scalar(window.dtype, image.padding.value_or(0));
    label_as_reader_of(image);
    emit_.call("roll_rows", {{"window", window},
                             {"padding", pads ? padding : kAbsent},
                             {"element", element_size(window.dtype)},
                             {"kept", row * kept},
                             {"fresh", row * (window.shape[kRowAxis] - kept)},
                             {"inside", pads ? row * inside : 0}});
  }

  void move_window(const Image& image, const Dim& trip) {
    const Dim fresh = pace_->first_fresh_row(image, trip);
    const bool pads = image.after[kRowAxis] > 0;
    if (pads || image.kept > 0) roll(image, image.kept, image.rows() - fresh, pads);
    View inside = *store(image).window;
    for (int axis = kRowAxis + 1; axis < inside.rank(); ++axis) {
      inside = inside.sliced(axis, image.before[axis], image.type().shape[axis]);
    }
    store(image).held = {inside, fresh - image.kept};
  }

  // Runs `body` on the fresh rows that the loop makes, or on its `own`, if there are any.
  template <class Body>
  void with_fresh_rows(const Image& image, const Dim& trip, const Body& body, bool own = false) {
    const std::int64_t rate = pace_->rate(image);
    const Dim fresh = pace_->first_fresh_row(image, trip), first = pace_->first_row(image, own);
    const Dim end = min(fresh + rate, pace_->end_row(image, own));
    emit_.if_positive(end - max(fresh, first), [&] {
      const bool starts_evenly = !chain_.has_bands && pace_->first_fresh_row(image, 0) % rate == 0;
      const Dim above =
          starts_evenly ? 0 : emit_.define("above", max(first - fresh, 0), {0, rate - 1});
      const bool is_full = starts_evenly && (rate == 1 || image.rows() % rate == 0);
      const Dim count = is_full ? rate : emit_.define("rows", end - fresh - above, {1, rate});
      body(RowRange{fresh + above, count});
    });
  }

  static bool keep_step(const Image& a, const Image& b) {
    return a.rate == b.rate && a.lead == b.lead && a.rows() == b.rows() && a.above == b.above &&
           a.below == b.below;
  }

  // From its window.
  void store_rows(const Image& image, const RowRange& rows) {
    emit_.copy(store(image).held.at(rows), HeldRows{*store(image).whole}.at(rows));
  }

  void emit_trip(const Dim& trip) {
    for (const Image& image : chain_.images) {
      if (!image.has_window) continue;
      move_window(image, trip);
      if (image.maker >= 0) continue;
      label_as_reader_of(image);
      with_fresh_rows(image, trip, [&](const RowRange& rows) {
        emit_.copy(HeldRows{*store(image).whole}.at(rows), store(image).held.at(rows));
      });
    }
    // Layers that have the same rows to make share one test and one count.
    const auto result_of = [&](auto layer) -> auto& { return image_of(layer->node->outputs[0]); };
    for (auto layer = chain_.layers.begin(); layer != chain_.layers.end();) {
      const Image& leader = result_of(layer);
      emit_.set_label(graph_.label_of(*layer->node));
      with_fresh_rows(leader, trip, [&](const RowRange& rows) {
        while (layer != chain_.layers.end() && keep_step(leader, result_of(layer))) {
          emit_layer(*layer++, rows);
        }
      });
    }
    for (const Image& image : chain_.images) {
      if (!chain_.has_bands || image.maker < 0 || !image.is_whole || !image.has_window) continue;
      with_fresh_rows(
          image, trip, [&](const RowRange& rows) { store_rows(image, rows); }, /*own=*/true);
    }
  }

  // What a layer reads for these rows of its result, with the padding.
  View read(const Image& image, const Reach& reach, const RowRange& rows) {
    View view = store(image).held.at({rows.first * reach.stride - reach.before[kRowAxis],
                                      (rows.count - 1) * reach.stride + reach.span});
    for (int axis = kRowAxis + 1; axis < view.rank(); ++axis) {
      view = view.sliced(axis, -reach.before[axis],
                         view.shape[axis] + reach.before[axis] + reach.after[axis]);
    }
    return view;
  }

  void emit_layer(const Layer& layer, const RowRange& rows) {
    const Node& node = *layer.node;
    std::vector<std::optional<View>> inputs(node.inputs.size());
    for (const Reach& reach : layer.reaches) {
      inputs[reach.input] = read(image_of(node.inputs[reach.input]), reach, rows);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!node.inputs[i]) continue;
      if (!inputs[i]) inputs[i] = graph_.operand(node, i);
      spent_has_alias_ |= aliases_spent(node.inputs[i], *inputs[i]);
    }
    const Image& image = image_of(node.outputs[0]);
    Store& own = store(image);
    std::optional<View> destination;
    if (own.whole || own.window) destination = own.held.at(rows);

    Value strip = *image.value;
    strip.type.shape[kRowAxis] = rows.count;
    const Node part{layer.unpadded, node.inputs, {&strip}, node.origins};
    emit_.set_label(graph_.label_of(node));
    const View made = Lowering(emit_, graph_, part, std::move(inputs), destination).lower().at(0);

    if (!destination) own.held = {made, rows.first};
    if (destination && !share_memory(made, *destination)) emit_.copy(made, *destination);
    if (own.whole && own.window && !chain_.has_bands) store_rows(image, rows);
  }

  // Whether another value than the spent source lies in its memory.
  bool aliases_spent(const Value* value, const View& view) {
    if (!chain_.spent || value == chain_.images[*chain_.spent].value) return false;
    return share_memory(view, *stores_[*chain_.spent].whole);
  }

  bool lies_row_by_row(const Image& image) {
    const View& whole = *store(image).whole;
    return whole.strides[kRowAxis] * element_size(whole.dtype) == image.row_bytes();
  }

  void allow_overlap(const Image& spent, const Image& result) {
    if (spent_has_alias_ || !lies_row_by_row(spent) || !lies_row_by_row(result)) return;
    emit_.allow_overlap(*store(spent).whole, *store(result).whole, pace_->lead_over_spent());
  }

  Emitter& emit_;
  GraphLowering& graph_;
  const Chain& chain_;
  const std::int64_t scale_;
  std::optional<Pace> pace_;
  std::vector<Store> stores_;  // for each image
  bool spent_has_alias_ = false;
};

}  // namespace

void emit_loop(Emitter& emit, GraphLowering& graph, const Strips& strips) {
  LoopEmitter(emit, graph, strips).emit();
}

}  // namespace nnc::strips
