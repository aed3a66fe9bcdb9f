#include "driver/tensors/tensor_file.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/transforms/stft.h"
#include "driver/system/console.h"
#include "driver/tensors/audio.h"
#include "driver/tensors/conversion.h"
#include "driver/tensors/json.h"
#include "driver/tensors/npy.h"
#include "driver/tensors/npz.h"
#include "driver/tensors/table.h"
#include "importers/onnx/data_proto.h"
#include "io/files.h"

namespace nnc {
namespace {

constexpr std::string_view kExtensions = ".npy, .npz, .pb, .json, .csv, .tsv, .bin, .dat or audio";

std::optional<FileFormat> format_by_extension(const std::string& path) {
  using enum FileFormat;
  static const std::map<std::string, FileFormat> kFormats = {
      {"npy", npy},    {"npz", npz},    {"pb", pb},      {"json", json},  {"csv", table},
      {"tsv", table},  {"bin", raw},    {"dat", raw},    {"wav", audio},  {"wave", audio},
      {"w64", audio},  {"rf64", audio}, {"flac", audio}, {"ogg", audio},  {"oga", audio},
      {"opus", audio}, {"mp3", audio},  {"aif", audio},  {"aiff", audio}, {"aifc", audio},
      {"au", audio},   {"snd", audio},  {"caf", audio},  {"sph", audio},  {"nist", audio},
      {"voc", audio}};
  if (path == "-") return audio;
  const auto found = kFormats.find(extension(path));
  return found == kFormats.end() ? std::nullopt : std::optional(found->second);
}

struct FilePart {
  std::string path;
  std::string part{};
};

FilePart split_part(const std::string& text) {
  for (auto colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    const std::optional<FileFormat> format = format_by_extension(text.substr(0, colon));
    if ((format == FileFormat::npz || format == FileFormat::table) && !exists(text)) {
      return {text.substr(0, colon), text.substr(colon + 1)};
    }
  }
  return {text};
}

// Without a part, it takes the array that has the input's name, or the only one.
Tensor read_npz(const FilePart& file, const Declaration& declaration, const Limits& limits) {
  const NpzFile archive(file.path);
  const std::vector<std::string>& names = archive.names();
  std::string name = file.part;
  if (name.empty()) name = names.size() == 1 ? names[0] : declaration.name;
  if (std::ranges::count(names, name) == 0) {
    invalid("it has no array {}; choose one as FILE:NAME, from {}", quote(name),
            abridged(quote_each(names)));
  }
  return archive.read(name, limits.max_memory);
}

Tensor read_raw(const std::string& path, const Declaration& declaration) {
  if (!declaration.dtype || !declaration.shape) {
    invalid("raw data has no shape, and the model declares none; give it with --shape");
  }
  const DType dtype = *declaration.dtype;
  if (dtype == DType::string) invalid("raw data cannot hold strings; use .json, .npy or .pb");
  const std::string bytes = read_file(path);
  if (std::ssize(bytes) % element_size(dtype) != 0) {
    invalid("expected whole {} elements, found {} bytes", dtype, bytes.size());
  }
  Tensor tensor(dtype, solve_extents(*declaration.shape, std::ssize(bytes) / element_size(dtype)));
  std::ranges::copy(bytes, reinterpret_cast<char*>(tensor.data()));
  NpyHeader{.dtype = dtype}.decode(tensor.data(), tensor.size());
  return tensor;
}

Tensor read_audio(const std::string& path, const Declaration& declaration,
                  std::optional<int> channel) {
  AudioReader reader(path, channel);
  Tensor samples = reader.read_all();
  note(
      fmt::format("{} has {} samples at {} Hz", quote(path), samples.size(), reader.format().rate));
  note_if_spectrum(declaration);
  if (!declaration.shape || declaration.shape->empty()) return samples;
  Extents extents(declaration.shape->size(), 1);
  extents[sample_axis(*declaration.shape)] = samples.size();
  return samples.reshaped(extents);
}

// Such as 320, 400, 512 and 960. Their numbers of bins are odd, which frames of samples seldom are.
bool is_usual_transform_size(std::int64_t size) {
  constexpr std::int64_t kSmallest = 64, kStep = 16;
  if (size < kSmallest || size % kStep != 0) return false;
  for (const int factor : {2, 3, 5}) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

Tensor parse_literal(const std::string& text) {
  try {
    return parse_json_tensor(text);
  } catch (const Error&) {
    if (text.starts_with('[')) throw;
    invalid("expected a number, a list such as [1,2], or a {} file", kExtensions);
  }
}

// JSON, or else the text itself.
Tensor parse_string_literal(const std::string& text, const Declaration& input) {
  if (text.starts_with('[') || text.starts_with('"')) return parse_json_tensor(text, input);
  if (exists(text) && !is_directory(text)) {
    invalid("expected a {} file; to give this as text, put it in double quotes", kExtensions);
  }
  return Tensor::from_strings({}, {text});
}

Tensor fill(const Tensor& scalar, const Shape& shape, const Limits& limits) {
  Extents extents;
  for (const Dim& dim : shape) extents.push_back(dim.is_constant() ? dim.value() : 1);
  if (product(extents) > limits.max_memory / scalar.byte_size()) {
    over_limit("the shape {} is larger than --max-memory allows", shape);
  }
  Tensor tensor(scalar.dtype(), extents);
  tensor.set_strings(scalar.strings());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    std::memcpy(tensor.data() + i * scalar.byte_size(), scalar.data(), scalar.byte_size());
  }
  return tensor;
}

Data read_literal(const std::string& text, const Declaration& input, const Limits& limits) {
  const Tensor tensor = input.dtype == DType::string
                            ? parse_string_literal(text, input)
                            : convert(parse_literal(text), input.dtype.value());
  return tensor.extents().empty() && input.shape ? fill(tensor, *input.shape, limits) : tensor;
}

}  // namespace

std::optional<FileFormat> format_of(const std::string& path) {
  return format_by_extension(split_part(path).path);
}

std::vector<std::string> parts_of(const std::string& path, const FileHints& hints) {
  if (!split_part(path).part.empty()) return {};
  return about(quote(path), [&]() -> std::vector<std::string> {
    if (format_of(path) == FileFormat::npz) return NpzFile(path).names();
    if (format_of(path) == FileFormat::table) return TableFile(path, hints).names();
    return {};
  });
}

Data read_data(const std::string& path, const Declaration& declaration,
               const ReadSettings& settings) {
  const std::optional<FileFormat> format = format_of(path);
  if (!format) invalid("expected a {} file", kExtensions);
  const FilePart file = split_part(path);
  switch (*format) {
    case FileFormat::npz: return read_npz(file, declaration, settings.limits);
    case FileFormat::table:
      return TableFile(file.path, settings.hints, declaration).read(file.part);
    case FileFormat::npy: return parse_npy(read_file(path));
    case FileFormat::json: return parse_json_tensor(read_file(path), declaration);
    case FileFormat::audio: return read_audio(path, declaration, settings.hints.channel);
    case FileFormat::raw: return read_raw(path, declaration);
    case FileFormat::pb: break;
  }
  return parse_onnx_data(read_file(path), declaration, settings.limits).data;
}

Data read_input(const std::string& file_or_literal, const Declaration& input,
                const ReadSettings& settings) {
  const std::string place = input_place(file_or_literal, input);
  return about(place, [&] {
    const std::optional<FileFormat> format = format_of(file_or_literal);
    if (input.structure == Structure::sequence && format != FileFormat::pb) {
      invalid("it is a sequence, which only a .pb file can hold");
    }
    if (!format) return read_literal(file_or_literal, input, settings.limits);

    Data data = read_data(file_or_literal, input, settings);
    const DType dtype = input.dtype.value();
    const DType found = data.tensors.empty() ? dtype : data.tensors[0].dtype();
    for (Tensor& tensor : data.tensors) tensor = convert(tensor, dtype);
    if (found != dtype && is_typed(*format)) {
      note(fmt::format("{}: converted {} to {}", place, found, dtype));
    }
    return data;
  });
}

std::optional<std::string> advice_on_spectrum(const Declaration& input) {
  for (const Dim& dim : input.shape.value_or(Shape())) {
    if (!dim.is_constant() || !spectrum_layout(*input.shape, dim.value())) continue;
    const std::int64_t size = 2 * (dim.value() - 1);
    if (!is_usual_transform_size(size)) continue;
    return fmt::format(
        "{} looks like a spectrum, but a recording gives samples; to transform them, add --stft {} "
        "with the --hop and --window that the model was trained with",
        printable(to_string(input)), size);
  }
  return std::nullopt;
}

void note_if_spectrum(const Declaration& input) {
  if (const auto advice = advice_on_spectrum(input)) {
    note(fmt::format("input {}: {}", quote(input.name), *advice));
  }
}

std::string input_place(const std::string& file_or_literal, const Declaration& input) {
  return fmt::format("input {}, from {}", quote(input.name), quote(file_or_literal));
}

}  // namespace nnc
