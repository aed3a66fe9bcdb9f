#include "soft_backend/code_size.h"

#include <algorithm>
#include <set>

namespace nnc::soft_backend {
namespace {

// These are fitted to images that GCC 12 builds at -O2.
constexpr std::int64_t kStartUpBytes = 1500;
constexpr std::int64_t kCallBytes = 24;
constexpr std::int64_t kValueBytes = 3;  // that a call sets

// The kernels of a header share some code, and then each has its own.
struct Family {
  std::string_view header;
  std::int64_t shared, each;
};

constexpr Family kFamilies[] = {
    {"kernels/gemm.h", 0, 10500},         {"kernels/attention.h", 0, 12500},
    {"kernels/dot.h", 0, 1700},           {"kernels/recurrent.h", 1000, 1900},
    {"kernels/map_vectors.h", 2900, 250}, {"kernels/map_scalars.h", 1000, 300},
    {"kernels/copy.h", 0, 700},           {"kernels/micro_product.h", 3500, 2000},
    {"kernels/micro_quantize.h", 0, 350},
};
constexpr Family kAnyOther = {"", 0, 1200};

const Family& family_of(const Kernel& kernel) {
  const auto* found = std::ranges::find(kFamilies, kernel.header, &Family::header);
  return found != std::end(kFamilies) ? *found : kAnyOther;
}

}  // namespace

std::int64_t estimate_code_bytes(const Program& program) {
  std::int64_t bytes = kStartUpBytes;
  std::set<const Kernel*> kernels;
  std::set<const Family*> families;
  for_each_step(program.steps, [&](const Step& step) {
    bytes += kCallBytes;
    const auto* call = std::get_if<Call>(&step.action);
    if (call == nullptr) return;
    for (const Argument& argument : call->arguments) {
      bytes += kValueBytes * std::ssize(argument.values);
    }
    const Family& family = family_of(*call->kernel);
    if (families.insert(&family).second) bytes += family.shared;
    if (kernels.insert(call->kernel).second) bytes += family.each;
  });
  return bytes;
}

}  // namespace nnc::soft_backend
