#include "core/lowering/byte_panels.h"

#include "kernels/integer_layout.h"

namespace nnc {

std::int64_t steps_per_word(WordSteps steps) {
  return steps == WordSteps::taps ? kernels::kTapsPerWord : kernels::kBytesPerWord;
}

View prepare_byte_panels(Emitter& emit, const View& b, const Dim& run, WordSteps steps) {
  const std::int64_t per_word = steps_per_word(steps);
  const Extents places = steps == WordSteps::in_pairs ? Extents{0, 2, 1, 3} : Extents{0, 1, 2, 3};
  const Dim &groups = b.shape.front(), &columns = b.shape.back();
  const Dim depth = b.only_axes(1, b.rank() - 2).size();
  const Dim runs = depth == run ? Dim(1) : depth / max(run, 1);
  const auto pack = [&](Emitter& e, const std::vector<View>& from) {
    const View weights = e.reshape(from[0], {groups, runs, run, columns});
    View panels =
        e.allocate(DType::int8, {groups, ceil_div(columns, kernels::kBytePanelWidth),
                                 runs * ceil_div(run, per_word) + 1, kernels::kPanelRowBytes});
    e.call("pack_bytes", {{"weights", weights},
                          {"panels", panels},
                          {"groups", groups},
                          {"runs", runs},
                          {"run", run},
                          {"columns", columns},
                          {"strides", weights.strides},
                          {"is_signed", weights.dtype == DType::int8},
                          {"steps_per_word", per_word},
                          {"places", places}});
    return panels;
  };
  return emit.prepare(fmt::format("byte panels {} in runs of {}", static_cast<int>(steps), run),
                      {b}, pack);
}

}  // namespace nnc
