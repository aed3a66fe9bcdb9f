// What nnc knows of each machine that it generates code for. The compiler reads a row to pack
// weights and plan memory. The kernels read the same row, which generated code names by defining
// NNC_TARGET, so the two agree whatever the code is then built for.
#ifndef NNC_KERNELS_PROFILE_H_
#define NNC_KERNELS_PROFILE_H_

#include "kernels/base.h"

#ifndef NNC_TARGET
#define NNC_TARGET 0
#endif

namespace nnc::kernels {

// The instruction that sums products of small integers.
enum class IntegerDot {
  by_instruction_set,  // known only when the kernels are built
  dsp,                 // SMLAD: two products of 16 bits
  helium,              // VMLADAV: sixteen products of 8 bits, into one sum
  simd128,             // i32x4.dot_i16x8_s
};

// What is saved where time and memory pull apart.
enum class Scarce { time, ram };

struct Profile {
  const char* name;
  int lanes;          // floats in its widest vector
  int registers;      // of that width, at most
  Index panel_width;  // columns of packed weights that lie side by side: see panel.h
  int tile_rows;      // the most rows that a product sums in registers at once
  Index alignment;    // of each tensor in the arena
  IntegerDot integer_dot;
  Index kernel_stack;  // bytes that the deepest kernel takes, with the C library's math functions
  Scarce scarce;
  int time_for_ram = 3;  // percent of a run that may go to saving RAM, where that is scarce
  Index cache = scarce == Scarce::time ? 1 << 20 : 0;  // bytes that a core keeps close

  // Only there does code grow for the sake of speed.
  NNC_INLINE constexpr bool is_desktop() const {
    return integer_dot == IntegerDot::by_instruction_set;
  }
  // A panel of one short vector is read with a pointer that steps by itself, so it must be dense.
  NNC_INLINE constexpr bool walks_panels() const { return panel_width == 4; }
};

// The first serves every desktop instruction set with one parameter file.
inline constexpr Profile kProfiles[] = {
    {"default", 16, 32, 16, 6, 64, IntegerDot::by_instruction_set, 12 << 10, Scarce::time},
    {"cortex-m4", 1, 32, 4, 3, 8, IntegerDot::dsp, 4 << 10, Scarce::ram},
    {"cortex-m7", 1, 32, 4, 3, 8, IntegerDot::dsp, 4 << 10, Scarce::ram},
    {"cortex-m55", 4, 8, 4, 3, 16, IntegerDot::helium, 4 << 10, Scarce::ram},
    {"wasm32", 4, 16, 16, 4, 16, IntegerDot::simd128, 12 << 10, Scarce::time},
};

inline constexpr const Profile& kDefaultProfile = kProfiles[0];

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_PROFILE_H_
