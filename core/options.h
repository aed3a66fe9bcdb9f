// What a user can say about how a model is compiled.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/profile.h"
#include "runtime/tensor.h"

namespace nnc {

class Graph;
struct Ranges;

enum class RecurrentForm { fused, loop, unrolled, primitive };
enum class GemmProvider { automatic, openblas, packed };
enum class BackendKind { interpreter, cpp };

struct Limits {
  std::int64_t max_memory = std::int64_t{16} << 30;
  std::int64_t max_nesting = 32;
  std::int64_t max_nodes = 1'000'000;
  std::int64_t max_unroll = 10'000;
  std::int64_t max_fold = std::int64_t{8} << 30;
  std::int64_t max_iterations = 10'000'000;
};

// settings/option_table.cc parses and checks each of these, for the command and the libraries.
struct Options {
  struct Stream {
    std::string symbol;
    std::int64_t steps = 1;
  };
  // How frames of sound become the spectra that a model takes: see stft_model.h.
  struct Stft {
    enum class Window { hann, sqrt_hann, hamming, vorbis, rectangular };

    std::int64_t size = 0;
    std::int64_t length = size;  // of the window
    std::int64_t hop = 0;
    std::optional<Window> window{};
    std::optional<bool> gives_mask{};  // by default, if the model gives real numbers
    std::string input{}, output{};     // which hold samples

    std::int64_t bins() const { return size / 2 + 1; }
    std::int64_t delay() const { return length - hop; }  // of the output, in samples
  };
  struct Gradients {
    std::vector<std::string> of{};   // outputs
    std::vector<std::string> wrt{};  // inputs and weights
  };
  static constexpr int kMostThreads = 1024;

  const kernels::Profile* target = &kernels::kDefaultProfile;
  bool optimize = true;
  RecurrentForm recurrent = RecurrentForm::fused;
  DType weights = DType::float32;         // or float16, bfloat16 or int8: how they are stored
  DType saved_gates = DType::float32;     // how a recurrent layer keeps them for its gradients
  std::vector<std::string> keep_float{};  // names of the nodes that are not narrowed
  GemmProvider gemm = GemmProvider::automatic;
  BackendKind backend = BackendKind::interpreter;
  std::string isa{};  // by default the machine's best
  int threads = 1;
  int streams = 0;         // the most that one call advances together, if that is asked for
  std::uint64_t seed = 0;  // for random operators that have none of their own
  bool refuse_nonfinite = false;
  bool swappable = false;  // the program may not depend on weights' values: see builder/weights.h
  bool dispatch = false;   // generated code picks its instruction set at run time
  std::shared_ptr<const Ranges> ranges{};  // with them, `weights` is int8
  bool measures_ranges = false;            // as further outputs, for `nnc calibrate`
  Limits limits{};
  std::function<void(const std::string& pass, const Graph&)> after_pass{};

  // What is known about the model's tensors beyond what its file says.
  std::map<std::string, Shape> shapes{};  // of inputs; symbols take their range from `dims`
  std::map<std::string, Range> dims{};    // a range of one value pins the symbol
  std::map<std::string, Tensor> frozen{};
  std::vector<std::pair<std::string, std::string>> states{};  // input, output
  std::map<std::string, std::int64_t> contexts{};  // samples carried along an input's last axis
  std::optional<Stream> stream{};
  std::optional<Stft> stft{};
  std::vector<std::string> outputs{};  // any tensors of the main graph; none means its outputs
  Gradients gradients{};               // that the model was given: see gradient_model.h
};

}  // namespace nnc
