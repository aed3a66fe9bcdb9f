// How a host that was built without a model's header calls the model, once it has loaded it from a
// shared object. The object exports `const Plugin NAME_plugin`.
#ifndef NNC_SOFT_BACKEND_SUPPORT_PLUGIN_H_
#define NNC_SOFT_BACKEND_SUPPORT_PLUGIN_H_

#include <cstddef>
#include <cstdint>

namespace nnc {

struct Plugin {
  // Tensors and dimensions are numbered as in the program, state included.
  struct Run {
    const void* const* inputs;
    void* const* outputs;
    const std::int64_t* dims;
    std::int64_t* const* output_extents;  // receives the shape of each output
    int failed_step;                      // set if the run fails, to 0 if no step is at fault
    // For a model that is cut up for threads.
    void (*parallel_for)(void* context, int count, void (*part)(void*, int), void* work) = nullptr;
  };

  // `params` must outlive the instance. Null if they are refused, or memory is short.
  void* (*create)(const void* params, std::size_t size);
  void (*destroy)(void* instance);
  // Returns null, or the text of a Status.
  const char* (*run)(void* instance, Run& run);
};

}  // namespace nnc

#endif  // NNC_SOFT_BACKEND_SUPPORT_PLUGIN_H_
