// Makes a process and its forks see a processor with AVX2 and nothing wider. Linux can make CPUID
// fault, and the handler answers in its place.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace {

constexpr unsigned char kCpuid[] = {0x0F, 0xA2};
constexpr unsigned kExtendedFeatures = 7;

bool allow_cpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed) == 0; }

void answer(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const void* instruction = nullptr;
  std::memcpy(&instruction, &registers[REG_RIP], sizeof instruction);
  if (std::memcmp(instruction, kCpuid, sizeof kCpuid) != 0) {
    std::signal(SIGSEGV, SIG_DFL);  // A real fault, which now happens again.
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(false);
  if (leaf == kExtendedFeatures) {
    b &= subleaf == 0 ? bit_AVX2 | bit_BMI | bit_BMI2 : 0;
    a = c = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += sizeof kCpuid;
}

}  // namespace

extern "C" bool hide_avx512() {
  struct sigaction action = {};
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGSEGV, &action, nullptr) == 0 && allow_cpuid(false);
}
