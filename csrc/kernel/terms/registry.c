/* The build defines FSVM_TERMS as TERM(name) for each kernel in meson.build. */
#include "kernel/terms/term.h"

#define TERM(name) extern const fsvm_term fsvm_term_##name;
FSVM_TERMS
#undef TERM

#define TERM(name) &fsvm_term_##name,
const fsvm_term *const fsvm_terms[] = {FSVM_TERMS NULL};
