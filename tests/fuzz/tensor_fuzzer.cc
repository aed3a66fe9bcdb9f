// Fuzzes the tensor readers: each input is read in every format, whole and frame by frame.
#include <cstdlib>
#include <fstream>

#include "driver/tensors/frames.h"
#include "driver/tensors/json.h"
#include "driver/tensors/npy.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

constexpr int kMostFrames = 8;

template <class Action>
void allowing_refusal(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw;
  }
}

void read_every_way(const std::string& path, const Declaration& input,
                    const ReadSettings& settings) {
  allowing_refusal([&] {
    for (const Tensor& tensor : read_input(path, input, settings).tensors) {
      if (!same_contents(parse_npy(to_npy(tensor)), widen_for_npy(tensor))) std::abort();
      to_json(tensor);
    }
  });
  allowing_refusal([&] {
    if (!FrameReader::can_read(path, input)) return;
    FrameReader reader(path, input, {}, {2}, settings);
    if (reader.is_single_frame()) return;
    for (int frame = 0; frame < kMostFrames && reader.advance();) ++frame;
  });
}

void read_as_any_format(std::string_view bytes) {
  static const TempDir folder;
  const Dim open(Symbol{"n"});
  const Declaration inputs[] = {
      {.dtype = DType::float32},
      {.dtype = DType::float32, .shape = Shape{1, open}},
      {.dtype = DType::int32, .shape = Shape{2, 3}},
      {.dtype = DType::boolean, .shape = Shape{open, 3}},
      {.dtype = DType::int4, .shape = Shape{}},
      {.structure = Structure::sequence, .dtype = DType::float16},
      {.optional = true, .dtype = DType::uint64},
  };
  const Declaration& input = inputs[bytes.size() % std::size(inputs)];
  ReadSettings settings{.limits = {.max_memory = 1 << 20}};
  if (bytes.size() % 5 == 0) settings.hints.channel = 1;

  for (const char* name : {"x.npy", "x.pb", "x.json", "x.wav", "x.bin", "x.csv", "x.npz"}) {
    std::ofstream(folder / name, std::ios::binary) << bytes;
    read_every_way(folder / name, input, settings);
  }
  allowing_refusal([&] { parse_index(bytes); });
}

}  // namespace
}  // namespace nnc::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nnc::test::read_as_any_format({reinterpret_cast<const char*>(data), size});
  return 0;
}
