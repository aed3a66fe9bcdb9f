// What a generated main() does besides running its model: it reads its arguments, and reads and
// writes raw tensors. Every failure ends the process with a message.
#ifndef NNC_SOFT_BACKEND_SUPPORT_RAW_FILES_H_
#define NNC_SOFT_BACKEND_SUPPORT_RAW_FILES_H_

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nnc::raw_files {
namespace {

constexpr int kBadData = 1;
constexpr int kWrongCall = 2;

[[noreturn]] inline void fail(const std::string& subject, const std::string& problem,
                              int exit_status = kBadData) {
  std::fprintf(stderr, "%s: %s\n", subject.c_str(), problem.c_str());
  std::exit(exit_status);
}

struct Arguments {
  const char* params;
  std::string in_dir;
  std::string out_dir;
  std::vector<std::string> dimensions;  // each is NAME=VALUE
};

// `dimensions` are the model's names for them, which may look like paths.
inline Arguments parse_arguments(int argc, char** argv, bool params_optional,
                                 const std::vector<const char*>& dimensions) {
  const auto is_dimension = [&](const std::string& text) {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos) return false;
    for (const char* name : dimensions) {
      if (text.compare(0, equals, name) == 0) return true;
    }
    return text.find('/') == std::string::npos;
  };
  int end = argc;  // of the paths
  while (end > 4 || (end == 4 && params_optional && is_dimension(argv[3]))) --end;
  if (end < (params_optional ? 3 : 4)) {
    fail("usage", "PROGRAM PARAMS IN_DIR OUT_DIR [DIMENSION=VALUE]...", kWrongCall);
  }
  return {argv[1], argv[end - 2], argv[end - 1], {argv + end, argv + argc}};
}

inline std::string path_of(const std::string& dir, const char* prefix, int number,
                           const char* extension = ".bin") {
  return dir + "/" + prefix + std::to_string(number) + extension;
}

inline bool is_absent(const std::string& path) {
  std::FILE* const file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return errno == ENOENT;
  std::fclose(file);
  return false;
}

inline std::vector<char> read_bytes(const std::string& path) {
  std::FILE* const file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) fail(path, std::strerror(errno));
  std::vector<char> bytes;
  char chunk[4096];
  while (const std::size_t size = std::fread(chunk, 1, sizeof chunk, file)) {
    bytes.insert(bytes.end(), chunk, chunk + size);
  }
  if (std::ferror(file) != 0) fail(path, std::strerror(errno));
  std::fclose(file);
  return bytes;
}

class Input {
 public:
  // Without its file, an input that has a default is a null pointer.
  Input(const std::string& dir, int number, std::size_t element_size, bool has_default = false)
      : path_(path_of(dir, "input_", number)),
        element_size_(element_size),
        is_left_out_(has_default && is_absent(path_)),
        bytes_(is_left_out_ ? std::vector<char>() : read_bytes(path_)) {}
  Input(std::string path, const std::vector<std::int32_t>& indices)
      : path_(std::move(path)),
        element_size_(sizeof(std::int32_t)),
        bytes_(reinterpret_cast<const char*>(indices.data()),
               reinterpret_cast<const char*>(indices.data() + indices.size())),
        is_text_(true) {}

  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(bytes_.data());
  }
  std::size_t elements() const { return bytes_.size() / element_size_; }

  void require(std::size_t elements) const {
    if (is_left_out_ || bytes_.size() == elements * element_size_) return;
    if (is_text_) {
      fail(path_, "expected " + std::to_string(elements) + " lines, found " +
                      std::to_string(this->elements()));
    }
    fail(path_, "expected " + std::to_string(elements * element_size_) + " bytes, found " +
                    std::to_string(bytes_.size()));
  }

 private:
  std::string path_;
  std::size_t element_size_;
  bool is_left_out_ = false;
  std::vector<char> bytes_;
  bool is_text_ = false;
};

inline void read_if_present(const std::string& dir, int number, void* to, std::size_t size) {
  if (is_absent(path_of(dir, "input_", number))) return;
  const Input input(dir, number, 1);
  input.require(size);
  if (size != 0) std::memcpy(to, input.as<char>(), size);
}

inline void write(const std::string& dir, int number, const void* bytes, std::size_t size,
                  const char* extension = ".bin") {
  const std::string path = path_of(dir, "output_", number, extension);
  std::FILE* const file = std::fopen(path.c_str(), "wb");
  if (file == nullptr || std::fwrite(bytes, 1, size, file) != size || std::fclose(file) != 0) {
    fail(path, std::strerror(errno));
  }
}

// Strings in text files, one on each line. Those that the model's table lacks are numbered after
// it.
class Strings {
 public:
  Strings(const std::string_view* table, std::int32_t size) {
    for (std::int32_t i = 0; i < size; ++i) index_of(table[i]);
  }

  // Without a text file, the raw one holds the indices.
  Input read(const std::string& dir, int number) {
    const std::string path = path_of(dir, "input_", number, ".txt");
    if (is_absent(path)) return {dir, number, sizeof(std::int32_t)};
    const std::vector<char> bytes = read_bytes(path);
    std::string_view text(bytes.data(), bytes.size());
    if (text.substr(0, 3) == "\xef\xbb\xbf") text.remove_prefix(3);  // a byte order mark
    std::vector<std::int32_t> indices;
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (!line.empty() && line.back() == '\r') line.remove_suffix(1);
      indices.push_back(index_of(line));
    }
    return {path, indices};
  }

  void write(const std::string& dir, int number, const std::int32_t* indices,
             std::size_t count) const {
    std::string lines;
    for (std::size_t i = 0; i < count; ++i) {
      if (static_cast<std::size_t>(indices[i]) < texts_.size()) lines += texts_[indices[i]];
      lines += '\n';
    }
    raw_files::write(dir, number, lines.data(), lines.size(), ".txt");
  }

 private:
  std::int32_t index_of(std::string_view text) {
    const auto [entry, is_new] = indices_.emplace(text, static_cast<std::int32_t>(texts_.size()));
    if (is_new) texts_.push_back(entry->first);
    return entry->second;
  }

  std::map<std::string, std::int32_t> indices_;
  std::vector<std::string_view> texts_;
};

// Settles a model's run-time dimensions. Until number n is known it holds -1 - n, so that a shape
// which is computed from the dimensions shows which of them it waits for.
class Dimensions {
 public:
  struct Dimension {
    const char* name;    // in the model
    const char* member;  // in C++
    std::int64_t* value;
    std::int64_t min;
    std::int64_t max;
  };

  Dimensions(const Arguments& arguments, std::vector<Dimension> dimensions)
      : dimensions_(std::move(dimensions)) {
    std::int64_t unknown = 0;
    for (const Dimension& dimension : dimensions_) *dimension.value = --unknown;
    for (const std::string& text : arguments.dimensions) parse(text);
  }

  // Works out the one unknown extent of a shape, if there is just one.
  template <class Shape>
  void imply(const Shape& shape, std::size_t elements) {
    std::int64_t unknown = 0;
    std::size_t rest = 1;
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (shape[axis] >= 0) {
        rest *= static_cast<std::size_t>(shape[axis]);
      } else if (std::exchange(unknown, shape[axis]) != 0) {
        return;
      }
    }
    if (unknown == 0 || rest == 0) return;
    settle(dimensions_[-1 - unknown], static_cast<std::int64_t>(elements / rest));
  }

  // Whether a dimension became known since the last call.
  bool progressed() { return std::exchange(progressed_, false); }

  void require_all() const {
    for (const Dimension& dimension : dimensions_) {
      if (*dimension.value >= 0) continue;
      const std::string name = dimension.name;
      fail(name, "the files' sizes do not settle it; add " + name + "=VALUE", kWrongCall);
    }
  }

 private:
  void parse(const std::string& text) {
    const std::size_t equals = text.rfind('=');
    if (equals != std::string::npos && equals + 1 < text.size()) {
      char* end = nullptr;
      const std::int64_t value = std::strtoll(text.c_str() + equals + 1, &end, 10);
      for (const auto spelling : {&Dimension::name, &Dimension::member}) {
        for (const Dimension& dimension : dimensions_) {
          const bool is_named = text.compare(0, equals, dimension.*spelling) == 0;
          if (is_named && *end == '\0') return settle(dimension, value);
        }
      }
    }
    fail(text, "expected DIMENSION=VALUE, for a dimension of this model", kWrongCall);
  }

  void settle(const Dimension& dimension, std::int64_t value) {
    if (value < dimension.min || value > dimension.max) {
      fail(dimension.name, "expected " + std::to_string(dimension.min) + " to " +
                               std::to_string(dimension.max) + ", found " + std::to_string(value));
    }
    *dimension.value = value;
    progressed_ = true;
  }

  std::vector<Dimension> dimensions_;
  bool progressed_ = false;
};

}  // namespace
}  // namespace nnc::raw_files

#endif  // NNC_SOFT_BACKEND_SUPPORT_RAW_FILES_H_
