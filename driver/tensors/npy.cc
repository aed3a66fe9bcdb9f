#include "driver/tensors/npy.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "driver/tensors/conversion.h"

namespace nnc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLengthOffset = kMagic.size() + 2;  // after the major and minor version
constexpr std::size_t kMostNpyAxes = 64;

struct NpyType {
  std::string_view code;
  DType dtype;
};

constexpr std::array<NpyType, 12> kTypes = {{
    {"f2", DType::float16},
    {"f4", DType::float32},
    {"f8", DType::float64},
    {"i1", DType::int8},
    {"i2", DType::int16},
    {"i4", DType::int32},
    {"i8", DType::int64},
    {"u1", DType::uint8},
    {"u2", DType::uint16},
    {"u4", DType::uint32},
    {"u8", DType::uint64},
    {"b1", DType::boolean},
}};

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dictionary. Gives the text from a key's value on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const std::size_t place = dictionary.find(key);
  const std::size_t colon = dictionary.find(':', place);
  if (colon == std::string_view::npos) invalid("its header has no '{}'", key);
  std::string_view value = dictionary.substr(colon + 1);
  skip(value, " \t");
  return value;
}

void parse_type(std::string_view text, NpyHeader& header) {
  if (text.starts_with('[')) unsupported("expected an array of numbers, found one of records");
  skip(text, "'\"");
  header.big_endian = text.starts_with('>');
  skip(text, "<>|=");
  const std::string_view code = text.substr(0, text.find_first_of("'\""));
  if (code == "O") {
    unsupported("it holds pickled Python objects; convert them with astype(str) or astype(float)");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    std::int32_t length = 0;
    std::from_chars(code.data() + 1, code.data() + code.size(), length);
    if (length < 1) invalid("its strings' type {} has no length", quote(code));
    header.dtype = DType::string;
    header.strings = {code.starts_with('U'), length};
    return;
  }
  const auto* type = std::ranges::find(kTypes, code, &NpyType::code);
  if (type == kTypes.end()) {
    unsupported("expected real numbers, integers, booleans or strings, found NumPy type {}",
                quote(code));
  }
  header.dtype = type->dtype;
}

Extents parse_extents(std::string_view text) {
  if (!text.starts_with('(')) invalid("its header's shape is not a tuple");
  Extents extents;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {  // Python 2 wrote 3L.
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc() || extent < 0 || extents.size() == kMostNpyAxes) {
      invalid("its header's shape is not a list of at most {} sizes", kMostNpyAxes);
    }
    extents.push_back(extent);
    text.remove_prefix(end - text.data());
  }
  return extents;
}

void copy_column_major(const char* source, Tensor& tensor) {
  const Extents& extents = tensor.extents();
  const std::int64_t width = element_size(tensor.dtype());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    std::int64_t rest = i;
    std::int64_t position = 0;
    for (const std::int64_t extent : extents) {
      position = position * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(tensor.data() + position * width, source + i * width, width);
  }
}

// Absent unless it is UTF-8.
std::optional<std::u32string> code_points(std::string_view text) {
  std::u32string points;
  for (std::int32_t point = 0; !text.empty(); points += static_cast<char32_t>(point)) {
    const auto size = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                       std::ssize(text), &point);
    if (size < 0) return std::nullopt;
    text.remove_prefix(size);
  }
  return points;
}

Tensor parse_strings(std::string_view bytes, const NpyHeader& header) {
  const std::int64_t width = header.strings->element_size();
  std::vector<std::string> texts;
  for (; !bytes.empty(); bytes.remove_prefix(width)) {
    texts.push_back(header.strings->decode(bytes.substr(0, width), header.big_endian));
  }
  Tensor tensor = Tensor::from_strings(header.extents, texts);
  if (header.column_major) copy_column_major(bytes_of(tensor.clone()).data(), tensor);
  return tensor;
}

std::string header_of_type(std::string_view type, const Extents& extents) {
  constexpr std::size_t kRoomForKeys = 64;
  constexpr std::size_t kRoomForExtent = 21;
  constexpr std::size_t kStart = kLengthOffset + 2;

  std::string shape;
  for (const std::int64_t extent : extents) shape += fmt::format("{}, ", extent);
  const std::string dictionary =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", type, shape);
  const std::size_t needed = kStart + kRoomForKeys + kRoomForExtent * extents.size();
  const std::size_t length = (needed / kAlignment + 1) * kAlignment - kStart;

  std::string header(kMagic);
  header += {'\1', '\0', static_cast<char>(length & 0xff), static_cast<char>(length >> 8)};
  return header + fmt::format("{:<{}}\n", dictionary, length - 1);
}

}  // namespace

NpyStrings NpyStrings::that_hold(const StringTable& table) {
  NpyStrings unicode, bytes{.is_unicode = false};
  for (StringCode code = 0; code < table.size(); ++code) {
    const std::string_view text = table.at(code);
    if (text.ends_with('\0')) {
      unsupported("NumPy would drop the NUL that ends {}; use --format pb", quote(text));
    }
    const std::optional<std::u32string> points = code_points(text);
    unicode.is_unicode = unicode.is_unicode && points;
    if (points) unicode.length = std::max<std::int64_t>(unicode.length, std::ssize(*points));
    bytes.length = std::max<std::int64_t>(bytes.length, std::ssize(text));
  }
  return unicode.is_unicode ? unicode : bytes;
}

std::string NpyStrings::header(const Extents& extents) const {
  return header_of_type(fmt::format("{}{}", is_unicode ? "<U" : "|S", length), extents);
}

std::string NpyStrings::encode(std::string_view text) const {
  std::string element(text);
  if (is_unicode) {
    const std::u32string points = code_points(text).value();
    element.assign(reinterpret_cast<const char*>(points.data()), 4 * points.size());
  }
  element.resize(element_size());
  return element;
}

std::string NpyStrings::decode(std::string_view element, bool big_endian) const {
  std::string text(is_unicode ? "" : element);
  for (std::int64_t i = 0; is_unicode && i < length; ++i) {
    std::uint32_t unit = 0;
    std::memcpy(&unit, &element[4 * i], sizeof unit);
    const auto point = static_cast<std::int32_t>(big_endian ? __builtin_bswap32(unit) : unit);
    if (!utf8proc_codepoint_valid(point)) {
      invalid("a string holds {:#x}, which is no character", point);
    }
    std::uint8_t bytes[4];
    text.append(bytes, bytes + utf8proc_encode_char(point, bytes));
  }
  text.resize(text.find_last_not_of('\0') + 1);
  return text;
}

void NpyHeader::expect_file_size(std::int64_t bytes) const {
  const std::int64_t width = strings ? strings->element_size() : element_size(dtype);
  const std::int64_t expected = product(Extents{product(extents), width});
  if (bytes - size != expected) {
    invalid("expected {} bytes of data for {}{}, found {}", expected, dtype, to_string(extents),
            bytes - size);
  }
}

void NpyHeader::decode(std::byte* elements, std::int64_t count) const {
  const std::int64_t width = element_size(dtype);
  for (std::int64_t i = 0; big_endian && i < count; ++i) {
    std::reverse(elements + i * width, elements + (i + 1) * width);
  }
  for (std::int64_t i = 0; dtype == DType::boolean && i < count; ++i) {
    elements[i] = std::min(elements[i], std::byte{1});
  }
}

NpyHeader parse_npy_header(std::string_view bytes) {
  if (bytes.starts_with("PK"))
    invalid("expected one NumPy array, found a zip archive such as .npz");
  if (!bytes.starts_with(kMagic)) invalid("it does not start as a NumPy file does");
  if (bytes.size() < kLengthOffset + 4) invalid("it ends inside its header");
  const int version = static_cast<unsigned char>(bytes[kMagic.size()]);
  if (version < 1 || version > 3) unsupported("expected .npy version 1 to 3, found {}", version);

  const std::size_t length_size = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kLengthOffset, length_size);
  const std::string_view dictionary = bytes.substr(kLengthOffset + length_size, length);
  if (dictionary.size() != length) invalid("it ends inside its header");

  NpyHeader header;
  parse_type(value_of(dictionary, "descr"), header);
  header.extents = parse_extents(value_of(dictionary, "shape"));
  const std::string_view order = value_of(dictionary, "fortran_order");
  header.column_major = order.starts_with("True");
  if (!header.column_major && !order.starts_with("False")) invalid("its memory order is unclear");
  header.size = static_cast<std::int64_t>(kLengthOffset + length_size + length);
  return header;
}

Tensor parse_npy(std::string_view bytes) {
  const NpyHeader header = parse_npy_header(bytes);
  header.expect_file_size(std::ssize(bytes));
  bytes.remove_prefix(header.size);
  if (header.strings) return parse_strings(bytes, header);
  Tensor tensor(header.dtype, header.extents);
  if (header.column_major) {
    copy_column_major(bytes.data(), tensor);
  } else {
    std::ranges::copy(bytes, reinterpret_cast<char*>(tensor.data()));
  }
  header.decode(tensor.data(), tensor.size());
  return tensor;
}

Tensor widen_for_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return tensor;
  if (std::ranges::find(kTypes, tensor.dtype(), &NpyType::dtype) != kTypes.end()) return tensor;
  if (is_float(tensor.dtype())) return convert(tensor, DType::float32);
  const bool is_signed = category(tensor.dtype()) == Category::signed_integer;
  return convert(tensor, is_signed ? DType::int8 : DType::uint8);
}

std::string npy_header(DType dtype, const Extents& extents) {
  const std::string_view code = std::ranges::find(kTypes, dtype, &NpyType::dtype)->code;
  return header_of_type(fmt::format("{}{}", element_size(dtype) == 1 ? '|' : '<', code), extents);
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    StringTable used;
    std::vector<StringCode> codes(tensor.size());
    tensor.intern_in(used, codes);
    const NpyStrings form = NpyStrings::that_hold(used);
    std::string bytes = form.header(tensor.extents());
    for (const StringCode code : codes) bytes += form.encode(used.at(code));
    return bytes;
  }
  const Tensor stored = widen_for_npy(tensor);
  return npy_header(stored.dtype(), stored.extents()).append(bytes_of(stored));
}

}  // namespace nnc
