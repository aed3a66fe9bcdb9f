// The layout of packed weights. It follows from the target, and not from the instruction set.
//
// A [depth, columns] matrix is stored as [panels][depth][kPanelWidth], with zeros after its last
// column, so that a kernel reads each panel once from front to back.
#ifndef NNC_KERNELS_PANEL_H_
#define NNC_KERNELS_PANEL_H_

#include "kernels/profile.h"

namespace nnc::kernels {
namespace {

// For kernels only. The compiler serves every target, and asks its Emitter for the profile.
constexpr Profile kProfile = kProfiles[NNC_TARGET];

constexpr Index kPanelWidth = kProfile.panel_width;

constexpr Index whole_panels(Index columns) { return (columns + kPanelWidth - 1) & -kPanelWidth; }

// The most rows and columns that a kernel sums in registers at once.
[[maybe_unused]] constexpr int kTileRows = kProfile.tile_rows;
[[maybe_unused]] constexpr Index kTileColumns = 4 * kPanelWidth;

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_PANEL_H_
