// What this build of the hot kernels needs of a processor. It is data, so any processor can read
// it.
#define NNC_QUOTE(...) #__VA_ARGS__
#define NNC_EXPAND_AND_QUOTE(...) NNC_QUOTE(__VA_ARGS__)

namespace nnc::tables::NNC_ISA {

extern const char kFeatures[] = NNC_EXPAND_AND_QUOTE(NNC_ISA_FEATURES);

}  // namespace nnc::tables::NNC_ISA
