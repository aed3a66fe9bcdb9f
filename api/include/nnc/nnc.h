// nnc for C++17 and later: load an ONNX model, run it, draw it, or print it as C++.
//
// A Model is shared by any number of threads, each with a Runner of its own. Whatever fails throws
// an Error, or std::bad_alloc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nnc/version.h"

#pragma GCC visibility push(default)

namespace nnc::v1 {

// Of the library. NNC_VERSION is that of the headers.
const char* version() noexcept;

class Error : public std::runtime_error {
 public:
  enum class Kind {
    invalid,      // the model, the data or the call is wrong
    unsupported,  // it may be right, but nnc does not run it
    limit,        // it is too large
    internal,     // a bug in nnc
  };

  Error(Kind kind, const std::string& message);
  ~Error() override;
  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

// Numbered as in ONNX. The 4- and 2-bit types take a byte each, integers sign- or zero-extended.
enum class DType {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,  // each element is a String
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
};

// Any bytes, in memory that it does not own. A NUL follows those that nnc gives.
struct String {
  String() = default;
  String(std::string_view text) : data(text.data()), size(text.size()) {}
  String(const std::string& text) : String(std::string_view(text)) {}
  String(const char* text) : String(std::string_view(text)) {}
  String(std::string&&) = delete;
  operator std::string_view() const { return {data, size}; }

  const char* data = nullptr;
  std::size_t size = 0;
};

// A dense, row-major array in memory that it does not own.
struct TensorView {
  DType dtype = DType::float32;
  std::vector<std::int64_t> shape{};
  const void* data = nullptr;

  std::size_t byte_size() const;
};

struct Dimension {
  std::int64_t size = -1;  // -1 if it may vary
  std::string name{};      // of one that varies, if the model names it
};

// An input or output of a model.
struct Port {
  std::string name{};
  DType dtype = DType::undefined;
  std::optional<std::vector<Dimension>> shape{};  // absent if the rank is unknown
  bool is_sequence = false;                       // of tensors of that type and shape
  bool is_optional = false;
  bool has_default = false;  // an initializer that the caller may override
};

// Each is the command line's flag of the same name. The layout is fixed, so the rest are Flags.
struct Options {
  struct Range {
    std::int64_t min = 0;
    std::int64_t max = 0;
  };

  std::map<std::string, std::vector<std::int64_t>> shapes{};  // pins inputs' shapes
  std::map<std::string, Range> dims{};                        // bounds or pins named dimensions
  std::map<std::string, TensorView> freeze{};                 // inputs to copy in as constants
  std::map<std::string, std::string> states{};     // input, and the output that is fed back to it
  std::map<std::string, std::int64_t> contexts{};  // samples kept in front of the next frame
  int threads = 1;                                 // that one run may use
  bool optimize = true;
  std::map<std::string, std::int64_t> limits{};  // such as {"max-memory", bytes}
};

// Any option of the command, as it is spelled there but without the dashes: {"stream", "T=4"},
// {"seed", 7}, {"no-optimize"}. Flags come after the Options that they go with, and so win.
struct Flag {
  Flag(std::string option, std::string text = {})
      : name(std::move(option)), value(std::move(text)) {}
  Flag(std::string option, std::int64_t number) : Flag(std::move(option), std::to_string(number)) {}

  std::string name;
  std::string value;
};
using Flags = std::vector<Flag>;
std::vector<std::string> flag_names();

struct CodeOptions {
  std::string name = "model";  // of the namespace and the files
  bool embed_params = false;
  bool with_main = false;
  bool with_c = false;
};

enum class Stage { imported, optimized };

// Immutable. Copies share the weights and the compiled programs.
class Model {
 public:
  // A model with an unsupported operator is refused here, with all of them named.
  static Model load(const std::string& path, const Options& options = {});
  static Model load(const std::string& path, const Options& options, const Flags& flags);
  // The bytes are not kept. Such a model cannot have external data.
  static Model from_bytes(const void* bytes, std::size_t size, const Options& options = {});
  static Model from_bytes(const void* bytes, std::size_t size, const Options& options,
                          const Flags& flags);
  // The same file under other options, without reading it again.
  Model with_options(const Options& options) const;
  Model with_options(const Options& options, const Flags& flags) const;

  // As the file has them, unless "output", "grad" or "wrt" changes them. Inference fills in what it
  // omits.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  std::vector<std::string> output_names() const;  // which takes no inference
  // The output that feeds each input that is state, with the options' patterns spelled out.
  std::map<std::string, std::string> states() const;
  const std::map<std::string, std::string>& metadata() const;
  // What to tell the user of how the file was read, such as that its opset is newer than nnc.
  const std::vector<std::string>& notes() const;
  // Where the file gives an output as one map for each row (ZipMap), the output is a matrix, and
  // these strings or int64s are the keys of its columns. Null for any other.
  const TensorView* keys(std::string_view output) const;
  // What an input is when it is left out, if it may be. The memory is the model's.
  std::optional<TensorView> default_value(std::string_view input) const;
  bool has_variables() const;  // state that the file keeps inside itself, and a Runner carries

  // The graph in Graphviz's language. Where inference stops short, the imported graph says why.
  std::string dot(Stage stage = Stage::optimized) const;
  // Writes the files that `nnc compile` writes.
  void generate(const std::string& directory, const CodeOptions& options = {}) const;

 private:
  friend class Runner;
  friend class Batch;
  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

// An output of any structure.
struct Result {
  enum class Kind { tensor, sequence, none };

  Kind kind = Kind::none;
  std::vector<TensorView> tensors{};
};

// Runs a model and carries its state. One thread uses it at a time. It keeps its model alive.
class Runner {
 public:
  explicit Runner(Model model);
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  ~Runner();

  // Later runs read this memory in place. State that is set counts for the next run alone.
  void set_input(std::string_view name, const TensorView& tensor);
  void set_sequence(std::string_view name, const std::vector<TensorView>& tensors);
  void clear_inputs();
  // Later runs write this output here, and fail if it does not fit. Null undoes that.
  // The buffer may overlap any input.
  void set_output(std::string_view name, void* data, std::size_t byte_size);

  // The first run with new shapes compiles. The next ones on the same memory allocate nothing.
  // A run that fails leaves the state as it was.
  void run();

  // Of the last run, and valid until the next one ends.
  const TensorView& output(std::string_view name) const;
  const Result& result(std::string_view name) const;

  // Under "stream", a run takes the next chunk of a sequence, and gives the outputs' next steps,
  // which may be none. The last chunk may be short. After it, each flush that returns true gives
  // more steps, and the last of those also gives the outputs that have no time axis.
  bool flush();
  // How many steps of the inputs the outputs lag by. It is 0 without "stream" or "stft".
  std::int64_t delay() const;

  // Returns the state and the contexts to where they start, and starts a new sequence.
  void reset();
  // Makes random operators go on as they would after that many runs. A new or reset runner is at 0.
  // Under "stream" they follow the chunks instead.
  void seek_random(std::int64_t runs);

 private:
  friend class Batch;
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Runs several runners of one model in one call, which reads the weights once for them all. It
// holds only scratch: any runners may go in any call, to any batch, or run alone in between. One
// thread uses it at a time.
class Batch {
 public:
  // The model needs the flag "streams", which is the most runners that a call takes.
  explicit Batch(Model model);
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  // Does what each runner's own run would. If one fails, all states and output buffers stay as they
  // were, and none has outputs. No runner's input may lie in the results of another.
  void run(Runner* const* runners, std::size_t count);
  void run(const std::vector<Runner*>& runners) { run(runners.data(), runners.size()); }
  // The place of the runner that failed the last call, or -1 if it was no single one.
  int failed_stream() const noexcept;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// Writes an ONNX model to `path` with other values for some weights, as one file that includes any
// external data. `path` may be the model's own, and a failure leaves the file there whole.
using Weights = std::map<std::string, TensorView>;
void save_with_weights(const std::string& model_path, const Weights& weights,
                       const std::string& path);
void save_with_weights(const void* bytes, std::size_t size, const Weights& weights,
                       const std::string& path);

// A Runner that differentiates the outputs `grad` with respect to the inputs and weights `wrt`.
// Each such output that is no scalar needs the input OUT_grad.
class GradientSession : public Runner {
 public:
  // The session's own copy of a weight. Each run reads it, so write to `data` to train.
  struct Weight {
    std::string name{};
    DType dtype = DType::float32;
    std::vector<std::int64_t> shape{};
    std::size_t size = 0;  // in elements
    void* data = nullptr;
  };

  GradientSession(const std::string& path, const std::vector<std::string>& grad,
                  const std::vector<std::string>& wrt, const Options& options = {},
                  const Flags& flags = {});
  GradientSession(GradientSession&&) noexcept;
  GradientSession& operator=(GradientSession&&) noexcept;
  ~GradientSession();

  const std::vector<Weight>& weights() const { return weights_; }  // in the order of `wrt`
  const TensorView& gradient(std::string_view name) const;         // of the last run
  void clear_inputs();                                             // but not the weights
  // Reads the model's file again, and writes it to `path` with the current weights.
  void save(const std::string& path) const;

 private:
  GradientSession(const Model& model, const std::string& path, const std::vector<std::string>& wrt);

  std::string source_;
  std::vector<Weight> weights_;
  std::vector<std::shared_ptr<void>> storage_;
  std::map<std::string, std::string> gradient_names_;
};

}  // namespace nnc::v1

#pragma GCC visibility pop

// Inside the library these names mean its own types.
#ifndef NNC_BUILDING_LIBRARY
namespace nnc {
using namespace v1;
}
#endif
