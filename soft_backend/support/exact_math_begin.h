// Undoes -ffast-math and its parts for the code from here to support_exact_math_end.h.
//
// Finite data needs IEEE arithmetic too: kernels round by adding a constant, split constants in
// two, divide exactly before they round, and start or mask with infinities. Standard headers must
// come before this one, so that they stay as the user's own code wants them.
#if defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(precise, on, push)
#pragma clang diagnostic pop
// Older versions ignore that on Arm. There this is enough, since they estimate no quotients.
#pragma clang fp reassociate(off)
#elif __GCC_IEC_559 == 0
#pragma GCC push_options
#pragma GCC optimize("no-fast-math")
#endif
