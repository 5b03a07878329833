# Few machines that run the tests have AVX-512, so its shapes are also built without it.
portable_tables = []
foreach bits : has_vectors ? ['32', '64'] : []
  portable_tables += static_library(
    f'portable512_f@bits@',
    vector_sources,
    c_args: [
      '-DFSVM_ISA=portable512',
      f'-DFSVM_BITS=@bits@',
      '-DFSVM_VECTOR_BYTES=64',
      '-DFSVM_REGISTERS=32',
      vector_args,
      cc.get_supported_arguments('-Wno-psabi'),
    ],
    include_directories: core_includes,
    # Optimised, vectors that are split in four take the compiler long.
    override_options: ['optimization=0'],
    build_by_default: false,
  )
endforeach

check = declare_dependency(
  link_with: static_library(
    'check',
    'check.c',
    'problems.c',
    c_args: has_vectors ? ['-DHAVE_PORTABLE512'] : [],
    dependencies: core,
    link_with: portable_tables,
    build_by_default: false,
  ),
  dependencies: core,
)

# Each test_NAME.c, with its arguments for the linker.
c_tests = {}
foreach name : [
  'base',
  'batch',
  'cache',
  'input_derivatives',
  'integer',
  'linear',
  'metric',
  'policy',
  'product',
  'rounding',
  'shapley',
  'simd',
  'smo',
  'tiler',
]
  c_tests += {name: []}
endforeach
wrap_malloc = ['-Wl,--wrap=malloc', '-Wl,--wrap=free']
if cc.has_multi_link_arguments(wrap_malloc)
  c_tests += {'no_memory': wrap_malloc}
endif
wrap_openmp = '-Wl,--wrap=omp_get_thread_num'
if openmp.found() and cc.has_link_argument(wrap_openmp)
  c_tests += {'pool': [wrap_openmp]}
endif

# These take minutes under emulation, where the other tests cover the SIMD table.
long_tests = ['batch', 'no_memory']
foreach name, link_args : c_tests
  test(
    name,
    executable(
      f'test_@name@',
      f'test_@name@.c',
      dependencies: check,
      link_args: link_args,
      build_by_default: false,
    ),
    env: {'OMP_WAIT_POLICY': 'passive', 'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1'},
    suite: long_tests.contains(name) ? ['c', 'long'] : ['c'],
    timeout: 600,
  )
endforeach
