#include "driver/tensors/frames.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "driver/system/console.h"
#include "driver/tensors/conversion.h"
#include "driver/tensors/npy.h"
#include "driver/tensors/wav.h"
#include "io/files.h"

namespace nnc {
namespace {

using Source = FrameReader::Source;

// ---- Sources ----

Source wav_source(const std::string& path, std::optional<int> channel) {
  const auto wav = std::make_shared<WavReader>(path, channel);
  Source source{.rate = wav->rate()};
  if (const auto length = wav->length()) source.extents = Extents{*length};
  // Samples are a single row, so they are asked for in order.
  source.read = [wav](std::int64_t, std::int64_t count, std::byte* to) {
    return wav->read({reinterpret_cast<float*>(to), static_cast<std::size_t>(count)});
  };
  return source;
}

Source memory_source(const Tensor& tensor) {
  return {.dtype = tensor.dtype(),
          .extents = tensor.extents(),
          .read =
              [tensor](std::int64_t first, std::int64_t count, std::byte* to) {
                const std::int64_t width = element_size(tensor.dtype());
                std::copy_n(tensor.data() + first * width, count * width, to);
                return count;
              },
          .strings = tensor.strings()};
}

Source disk_source(const std::shared_ptr<std::FILE>& file, const NpyHeader& layout) {
  return {.dtype = layout.dtype,
          .extents = layout.extents,
          .read = [file, layout](std::int64_t first, std::int64_t count, std::byte* to) {
            const std::int64_t width = element_size(layout.dtype);
            const std::int64_t offset = layout.size + first * width;
            if (pread(fileno(file.get()), to, count * width, offset) != count * width) {
              invalid("cannot read it at byte {}", offset);
            }
            layout.decode(to, count);
            return count;
          }};
}

// Raw data is as long as it needs to be: on its one open axis, or else as a stack of frames.
NpyHeader raw_layout(const Declaration& input, std::int64_t bytes) {
  const DType dtype = input.dtype.value();
  const std::int64_t count = bytes / element_size(dtype);
  Shape shape = input.shape.value_or(Shape{});
  const auto is_one_or_open = [](const Dim& dim) { return !dim.is_constant() || dim == Dim(1); };
  const bool is_samples = std::ranges::count(shape, Dim(1)) + 1 >= std::ssize(shape) ||
                          std::ranges::all_of(shape, is_one_or_open);
  if (is_samples) return {.dtype = dtype, .extents = {count}};
  if (is_constant(shape) && product(shape) != Dim(count)) {
    shape.insert(shape.begin(), Dim(Symbol{"frames"}));
  }
  return {.dtype = dtype, .extents = solve_extents(shape, count)};
}

NpyHeader npy_layout(std::FILE* file) {
  constexpr std::size_t kLongestHeader = 1 << 17;
  std::string start(kLongestHeader, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), file));
  return parse_npy_header(start);
}

Source open_source(const std::string& path, FileFormat format, const Declaration& input,
                   const ReadSettings& settings) {
  if (format == FileFormat::wav) return wav_source(path, settings.channel);
  struct stat status {};
  const bool is_seekable = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  if (is_seekable && input.dtype != DType::string &&
      (format == FileFormat::npy || format == FileFormat::raw)) {
    const std::shared_ptr<std::FILE> file = open_file(path);
    const NpyHeader layout =
        format == FileFormat::npy ? npy_layout(file.get()) : raw_layout(input, status.st_size);
    layout.expect_file_size(status.st_size);
    if (!layout.column_major && !layout.strings) return disk_source(file, layout);
  }
  return memory_source(read_data(path, input, settings).tensor());
}

// ---- Where time is ----

struct Framing {
  Extents extents;  // of the whole data, with the input's axes
  std::size_t axis = 0;
  bool stacked = false;  // the axis is not one of the input's
};

std::optional<std::size_t> time_axis(const Extents& extents, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_constant() && shape[axis].value() != extents[axis]) return axis;
  }
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (!shape[axis].is_constant() && extents[axis] > 1) return axis;
  }
  return std::nullopt;
}

std::optional<Framing> find_framing(const Source& source, const Shape& shape,
                                    std::optional<std::size_t> known_axis) {
  const Extents extents = source.extents.value_or(Extents{0});
  if (extents.size() == 1 && !shape.empty() && (shape.size() > 1 || source.rate)) {
    Framing framing{Extents(shape.size(), 1), known_axis.value_or(sample_axis(shape))};
    framing.extents[framing.axis] = extents[0];
    return framing;
  }
  if (!known_axis && extents.size() == shape.size() + 1) {
    return Framing{extents, 0, /*stacked=*/true};
  }
  if (extents.size() != shape.size()) {
    invalid("cannot cut {} into frames of {}", to_string(extents), shape);
  }
  const std::optional<std::size_t> axis = known_axis ? known_axis : time_axis(extents, shape);
  return axis ? std::optional(Framing{extents, *axis}) : std::nullopt;
}

std::int64_t choose_hop(const Dim& dim, std::optional<std::int64_t> hop) {
  if (!dim.is_constant()) {
    if (!hop) invalid("the model takes frames of any length; choose one with --hop");
    return *hop;
  }
  if (dim.value() < 1) invalid("the model takes no new steps in a frame");
  if (hop && *hop != dim.value()) {
    invalid(
        "--hop is {}, but the model takes {} new steps in a frame; --context makes frames overlap",
        *hop, dim);
  }
  return dim.value();
}

Shape open_shape(std::size_t rank) { return Shape(rank, Dim(Symbol{"any"})); }

}  // namespace

std::optional<FrameReader> FrameReader::open(const std::string& file_or_literal,
                                             const Declaration& input,
                                             std::optional<std::size_t> axis,
                                             std::optional<std::int64_t> hop,
                                             const ReadSettings& settings) {
  const std::optional<FileFormat> format = format_of(file_or_literal);
  if (!format || input.structure != Structure::tensor) return std::nullopt;

  FrameReader reader;
  reader.input_name_ = input.name;
  reader.place_ = input_place(file_or_literal, input);
  reader.dtype_ = input.dtype.value();
  return about(reader.place_, [&]() -> std::optional<FrameReader> {
    Declaration whole = input;
    if (axis) whole.shape->at(*axis) = Dim(Symbol{"steps"});
    const Source& source = reader.source_ = open_source(file_or_literal, *format, whole, settings);
    const Shape shape =
        input.shape.value_or(open_shape(source.extents ? source.extents->size() : 1));
    const std::optional<Framing> framing = find_framing(source, shape, axis);
    if (!framing) return std::nullopt;

    const std::span<const std::int64_t> extents = framing->extents;
    reader.rows_ = product(extents.first(framing->axis));
    reader.step_size_ = product(extents.subspan(framing->axis + 1));
    if (reader.rows_ == 0 || reader.step_size_ == 0) invalid("its frames are empty");
    if (source.extents) reader.length_ = extents[framing->axis];
    reader.hop_ = framing->stacked ? 1 : choose_hop(shape[framing->axis], hop);

    Extents frame = framing->extents;
    frame[framing->axis] = reader.hop_;
    if (framing->stacked) frame.erase(frame.begin());
    if (product(frame) > settings.limits.max_memory / element_size(source.dtype)) {
      over_limit("a frame of {} is larger than --max-memory allows", to_string(frame));
    }
    reader.unconverted_ = Tensor(source.dtype, frame);
    reader.unconverted_.set_strings(source.strings);
    if (source.dtype != reader.dtype_ && format != FileFormat::json) {
      note(fmt::format("{}: converting {} to {}", reader.place_, source.dtype, reader.dtype_));
    }
    return reader;
  });
}

bool FrameReader::advance() {
  const std::int64_t width = element_size(source_.dtype);
  const std::int64_t row_bytes = hop_ * step_size_ * width;
  const std::int64_t wanted = length_ ? std::min(hop_, *length_ - steps_read_) : hop_;
  std::int64_t count = 0;
  try {
    for (std::int64_t row = 0; row < rows_; ++row) {
      const std::int64_t first = (row * length_.value_or(0) + steps_read_) * step_size_;
      std::byte* to = unconverted_.data() + row * row_bytes;
      count = source_.read(first, wanted * step_size_, to);
      std::fill(to + count * width, to + row_bytes, std::byte{0});
    }
    frame_ = convert(unconverted_, dtype_);
  } catch (const Error& error) {
    throw error.within(fmt::format("{}, in the frame at step {}", place_, steps_read_));
  }
  steps_read_ += count / step_size_;
  return count > 0;
}

}  // namespace nnc
