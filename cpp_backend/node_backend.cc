#include "cpp_backend/node_backend.h"

#include <algorithm>

#include "cpp_backend/tool.h"
#include "cpp_backend/wasm_builder.h"
#include "soft_backend/shipped.h"

namespace nnc {
namespace {

constexpr Tool kNode{"node", "nodejs"};

// Node with the host script, and the messages to and from it.
class NodeHost {
 public:
  // Without its quick first compiler, Node runs at once the code that it would settle on.
  NodeHost()
      : node_(kNode.start(
            {"--no-liftoff", "--input-type=module", "--eval",
             std::string(soft_backend::shipped_text("soft_backend/support/node_host.mjs"))})) {}

  template <class T>
  void add(std::span<const T> message) {
    const auto size = static_cast<std::uint32_t>(message.size_bytes());
    unsent_.append(reinterpret_cast<const char*>(&size), sizeof size);
    unsent_.append(reinterpret_cast<const char*>(message.data()), size);
  }

  void send() {
    if (!node_->send(std::exchange(unsent_, {}))) fail();
  }

  template <class T>
  std::vector<T> receive() {
    std::uint32_t size = 0;
    if (!node_->receive(&size, sizeof size) || size % sizeof(T) != 0) fail();
    std::vector<T> message(size / sizeof(T));
    if (!node_->receive(message.data(), size)) fail();
    return message;
  }

  [[noreturn]] void fail() {
    const ProcessResult result = node_->finish();
    invalid("node stopped with status {}:{}", result.status, first_lines(result.errors));
  }

 private:
  std::unique_ptr<Child> node_;
  std::string unsent_;
};

class NodeRuns final : public NodeExecutable {
 public:
  explicit NodeRuns(const Program& program) : program_(program), extents_(program.outputs.size()) {
    for_each_step(program.steps, [&](const Step& step) { failures_.push_back(&step.failure); });
    const GeneratedCode code = generate_and_build(program, {});
    for (const char* suffix : {".mjs", ".wasm"}) {
      host_.add<char>(
          std::ranges::find(code.sources, code.name + suffix, &GeneratedFile::path)->contents);
    }
    host_.add<char>(code.params.bytes());
    host_.send();
  }

  const Failure* run(const Frame& frame) override {
    host_.add<double>({});
    host_.add(frame.dims);
    for (std::size_t i = 0; i < frame.inputs.size(); ++i) {
      host_.add<char>({static_cast<const char*>(frame.inputs[i]), input_bytes(i, frame)});
    }
    host_.send();
    if (const int step = host_.receive<std::int32_t>().at(0)) return failures_.at(step - 1);
    for (std::size_t i = 0; i < frame.outputs.size(); ++i) {
      extents_[i] = host_.receive<std::int64_t>();
      const std::vector<char> bytes = host_.receive<char>();
      if (std::ssize(bytes) > max_byte_size(program_.outputs[i])) host_.fail();
      std::ranges::copy(bytes, static_cast<char*>(frame.outputs[i]));
    }
    return nullptr;
  }

  std::int64_t output_extent(int output, int axis) const override { return extents_[output][axis]; }

  std::vector<double> repeat_last_run(double seconds) override {
    host_.add<double>({&seconds, 1});
    host_.send();
    return host_.receive<double>();
  }

 private:
  std::size_t input_bytes(std::size_t input, const Frame& frame) const {
    const std::vector<Symbol>& symbols = program_.symbols;
    const Type& type = program_.inputs[input];
    return element_size(type.dtype) * product(type.shape).evaluate([&](const Symbol& symbol) {
      return frame.dims[std::ranges::find(symbols, symbol.name, &Symbol::name) - symbols.begin()];
    });
  }

  const Program& program_;
  NodeHost host_;
  std::vector<const Failure*> failures_;  // by step
  std::vector<Extents> extents_;
};

class NodeBackend final : public Backend {
 public:
  const KernelSet& kernels() const override { return KernelSet::portable(); }
  std::unique_ptr<Executable> load(const Program& program) const override {
    return std::make_unique<NodeRuns>(program);
  }
};

}  // namespace

std::shared_ptr<const Backend> node_backend() { return std::make_shared<const NodeBackend>(); }

}  // namespace nnc
