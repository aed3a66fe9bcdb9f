// Gives back the arithmetic that support_exact_math_begin.h set aside.
#if defined(__clang__)
#ifdef __FAST_MATH__
#pragma clang fp reassociate(on)
#endif
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(pop)
#pragma clang diagnostic pop
#elif __GCC_IEC_559 == 0
#pragma GCC pop_options
#endif
