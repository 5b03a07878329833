/* OpenMP where the compiler has it, and one thread where it has not. For base/ alone. */
#ifndef FSVM_BASE_OPENMP_H
#define FSVM_BASE_OPENMP_H

#ifdef _OPENMP
#include <omp.h>
#define FSVM_PRAGMA(text) _Pragma(#text)
#define FSVM_OMP(directive) FSVM_PRAGMA(omp directive)
#define fsvm_openmp_worker() omp_get_thread_num()
#define fsvm_openmp_limit() omp_get_max_threads()
#define fsvm_openmp_processors() omp_get_num_procs()
#else
#define FSVM_OMP(directive)
#define fsvm_openmp_worker() 0
#define fsvm_openmp_limit() 1
#define fsvm_openmp_processors() 1
#endif

#endif
