// Fourier transforms, and the mel filter bank.
#include "core/ops/spectral.h"

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_dft(NodeReader& node) {
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const std::int64_t default_axis = node.opset() < 20 ? node.integer("axis", 1) : -2;
  return [=](const Exprs& in) {
    const std::int64_t axis = in[2] ? single_integer(in[2], "axis") : default_axis;
    const auto length = in[1] ? std::optional(single_dim(in[1], "dft_length")) : std::nullopt;
    return fourier(in[0], axis, length, inverse, onesided);
  };
}

Translation import_stft(NodeReader& node) {
  return [onesided = node.flag("onesided", true)](const Exprs& in) {
    // PyTorch leaves out the last axis of a real signal.
    const Expr signal = in[0].rank() == 2 ? unsqueeze(in[0], {2}) : in[0];
    const Dim length = in[3]   ? single_dim(in[3], "frame_length")
                       : in[2] ? in[2].size()
                               : signal.dim(1);
    return short_time_fourier(signal, in[2], length, single_integer(in[1], "frame_step"), onesided);
  };
}

// The bins [count] at which the triangles of a mel filter bank start, peak and end.
Expr mel_corners(const Dim& count, const Expr& lowest, const Expr& highest, const Expr& dft_length,
                 const Expr& sample_rate) {
  constexpr double kBreakHertz = 700;
  Builder& builder = lowest.builder();
  const auto pitch = [](const Expr& hertz) { return unary(Fn::Log, 1 + hertz / kBreakHertz); };
  const Expr step = (pitch(highest) - pitch(lowest)) / dim_as(lowest.dtype(), builder, count);
  // From the lowest edge on, so that it is exact there.
  const Expr ratios = unary(Fn::Exp, cast(builder.iota(count), lowest.dtype()) * step);
  const Expr hertz = (lowest + kBreakHertz) * ratios - kBreakHertz;
  return unary(Fn::Floor, (dft_length + 1) * hertz / sample_rate);
}

Translation import_mel_weight_matrix(NodeReader& node) {
  const DType dtype = node.dtype("output_datatype").value_or(DType::float32);
  return [=](Builder& builder, const Exprs& in) {
    const auto real = [&](int input, std::string_view what) {
      return cast(as_scalar(in[input], what), DType::float64);
    };
    const Dim filters = single_dim(in[0], "num_mel_bins");
    const Dim bins = single_dim(in[1], "dft_length") / 2 + 1;
    const Expr corners =
        mel_corners(filters + 2, real(3, "lower_edge_hertz"), real(4, "upper_edge_hertz"),
                    real(1, "dft_length"), real(2, "sample_rate"));
    const Expr bin = cast(iota_along(builder, bins, 0, 2), DType::float64);
    const Expr peak = slice(corners, 0, 1, filters);
    const Expr foot =
        select(bin < peak, slice(corners, 0, 0, filters), slice(corners, 0, 2, filters));
    const Expr width = binary(Fn::Max, unary(Fn::Abs, foot - peak), scalar_like(peak, 1));
    return cast(unary(Fn::Relu, (width - unary(Fn::Abs, bin - peak)) / width), dtype);
  };
}

constexpr Operator kSpectralOperators[] = {
    {"DFT", 17, {1, 3}, 1, import_dft},
    {"MelWeightMatrix", 17, {5, 5}, 1, import_mel_weight_matrix},
    {"STFT", 17, {2, 4}, 1, import_stft},
};

}  // namespace

OperatorTable spectral_operators() { return kSpectralOperators; }

}  // namespace nnc::importer
