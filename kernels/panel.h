// The layout of packed weights, which is the same for every instruction set.
//
// A [depth, columns] matrix is stored as [panels][depth][kPanelWidth], with zeros after its last
// column, so that a kernel reads each panel once from front to back.
#ifndef NNC_KERNELS_PANEL_H_
#define NNC_KERNELS_PANEL_H_

#include "kernels/base.h"

namespace nnc::kernels {

constexpr Index kPanelWidth = 16;

constexpr Index whole_panels(Index columns) { return (columns + kPanelWidth - 1) & -kPanelWidth; }

// The most rows and columns that a kernel sums in registers at once.
constexpr int kTileRows = 6;
constexpr Index kTileColumns = 4 * kPanelWidth;

// A recurrent kernel keeps this many [batch, hidden] arrays, with rows padded to whole panels.
constexpr Index kStatePlanes = 4;

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_PANEL_H_
