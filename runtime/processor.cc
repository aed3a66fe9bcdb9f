#include "runtime/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "runtime/error.h"

namespace nnc {

bool processor_has(std::string_view feature) {
#if defined(__x86_64__)
// The builtin takes only literals. It also asks whether the system saves the wider registers.
#define NNC_ASK(name) \
  if (feature == (name)) return __builtin_cpu_supports(name)
  NNC_ASK("sse3");
  NNC_ASK("ssse3");
  NNC_ASK("sse4.1");
  NNC_ASK("sse4.2");
  NNC_ASK("popcnt");
  NNC_ASK("avx");
  NNC_ASK("avx2");
  NNC_ASK("fma");
  NNC_ASK("avx512f");
  NNC_ASK("avx512bw");
  NNC_ASK("avx512dq");
  NNC_ASK("avx512vl");
#undef NNC_ASK
  if (feature == "f16c") {  // which clang's builtin does not know
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
  }
#endif
  internal_error("nothing asks the processor about {}", quote(feature));
}

}  // namespace nnc
