#include "driver/tensors/frames.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "driver/system/console.h"
#include "driver/tensors/audio.h"
#include "driver/tensors/conversion.h"
#include "driver/tensors/npy.h"
#include "io/files.h"

namespace nnc {
namespace {

using Source = FrameReader::Source;

// ---- Sources ----

Source audio_source(const std::string& path, std::optional<int> channel) {
  const auto audio = std::make_shared<AudioReader>(path, channel);
  Source source{.audio = audio->format()};
  if (const auto length = audio->length()) source.extents = Extents{*length};
  // Samples are a single row, so they are asked for in order.
  source.read = [audio](std::int64_t, std::int64_t count, std::byte* to) {
    return audio->read({reinterpret_cast<float*>(to), static_cast<std::size_t>(count)});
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
  if (format == FileFormat::audio) return audio_source(path, settings.hints.channel);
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
  if (extents.size() == 1 && !shape.empty() && (shape.size() > 1 || source.audio)) {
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

bool FrameReader::can_read(const std::string& file_or_literal, const Declaration& input) {
  return format_of(file_or_literal) && input.structure == Structure::tensor;
}

FrameReader::FrameReader(const std::string& path, const Declaration& input,
                         std::optional<std::size_t> axis, const Hop& hop,
                         const ReadSettings& settings)
    : input_name_(input.name), place_(input_place(path, input)), dtype_(input.dtype.value()) {
  const FileFormat format = format_of(path).value();
  about(place_, [&] {
    Declaration whole = input;
    if (axis) whole.shape->at(*axis) = Dim(Symbol{"steps"});
    source_ = open_source(path, format, whole, settings);
    if (source_.audio) note_if_spectrum(input);
    if (source_.dtype != dtype_ && is_typed(format)) {
      note(fmt::format("{}: converting {} to {}", place_, source_.dtype, dtype_));
    }
    const Extents frame = plan_frames(
        input.shape.value_or(open_shape(source_.extents ? source_.extents->size() : 1)), axis, hop);
    if (product(frame) > settings.limits.max_memory / element_size(source_.dtype)) {
      over_limit("a frame of {} is larger than --max-memory allows", to_string(frame));
    }
    unconverted_ = Tensor(source_.dtype, frame);
    unconverted_.set_strings(source_.strings);
    if (!is_single_frame_) return;
    source_.read(0, unconverted_.size(), unconverted_.data());
    frame_ = convert(unconverted_, dtype_);
  });
}

Extents FrameReader::plan_frames(const Shape& shape, std::optional<std::size_t> axis,
                                 const Hop& hop) {
  const std::optional<Framing> framing = find_framing(source_, shape, axis);
  is_single_frame_ = !framing;
  if (is_single_frame_) return source_.extents.value_or(Extents{0});
  const bool is_open = !framing->stacked && !shape[framing->axis].is_constant();
  is_single_frame_ = is_open && !hop.steps && hop.is_all_by_default && source_.extents;
  if (is_single_frame_) return framing->extents;

  const std::span<const std::int64_t> extents = framing->extents;
  rows_ = product(extents.first(framing->axis));
  step_size_ = product(extents.subspan(framing->axis + 1));
  if (rows_ == 0 || step_size_ == 0) invalid("its frames are empty");
  if (source_.extents) length_ = extents[framing->axis];
  hop_ = framing->stacked ? 1 : choose_hop(shape[framing->axis], hop.steps);

  Extents frame = framing->extents;
  frame[framing->axis] = hop_;
  if (framing->stacked) frame.erase(frame.begin());
  return frame;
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
