// The steps of a recurrent layer whose weights have 8 or 4 bits.
#ifndef NNC_KERNELS_CODED_RECURRENT_H_
#define NNC_KERNELS_CODED_RECURRENT_H_

#include "kernels/coded_gemm.h"
#include "kernels/recurrent.h"

namespace nnc::kernels {
namespace {

struct CodedRecurrentArgs {
  RecurrentArgs<std::uint32_t> steps;  // `sums` has room for the staged rows
  CodedProduct coded;
  NNC_FIELDS(steps, coded)
};

template <class Way, int kBits>
void multiply_coded_step(const Sequence<std::uint32_t>& sequence,
                         const StepProduct<std::uint32_t>& product, const CodedProduct& coded) {
  const RecurrentArgs<std::uint32_t>& args = sequence.args;
  const Index columns = product.gates * sequence.padded;
  CodedRows<Way, kBits> rows(coded, {product.weights, nullptr, columns});
  for (Index next = 0; next < args.batch;) {
    const Index first = next;
    float* sums = args.sums;
    for (; next < args.batch && !rows.is_full(); ++next) {
      if (product.step >= sequence.length(next)) continue;
      rows.add(sequence.plane(product.plane, next), {sums, nullptr});
      sums += columns;
    }
    if (sums == args.sums) return;
    rows.multiply({});
    sums = args.sums;
    for (Index row = first; row < next; ++row) {
      if (product.step >= sequence.length(row)) continue;
      const CellRow cell_row = sequence.at(product.step, row, sums);
      product.update({args.cell, &cell_row, 1, 0, args.cell.hidden});
      sums += columns;
    }
  }
}

template <int kBits, class Activations, class Gates, CellForm kCell = CellForm::any>
bool packed_coded_recurrent(const CodedRecurrentArgs& args) {
  return run_sequence<Gates, kCell>(args.steps, [&](const auto& sequence, const auto& product) {
    with_coded_way<kBits>(Activations{}, [&](auto way) {
      multiply_coded_step<decltype(way), kBits>(sequence, product, args.coded);
    });
  });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_RECURRENT_H_
