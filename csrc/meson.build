core_includes = include_directories('.')
library_options = {
  'include_directories': core_includes,
  'gnu_symbol_visibility': 'hidden',
  'pic': true,
}

# Each folder includes only those above it.
core_args = []
core_sources = files(
  'base/arena.c',
  'base/clock.c',
  'base/history.c',
  'base/jobs.c',
  'base/monitor.c',
  'base/rank.c',
  'base/simulation.c',
  'base/threads.c',
  'base/unique.c',
)
foreach folder : ['simd', 'data', 'kernel', 'smo', 'linear', 'batch']
  subdir(folder)
endforeach
binding_sources = files(
  'python/batch.c',
  'python/call.c',
  'python/gammas.c',
  'python/kernel.c',
  'python/linear.c',
  'python/module.c',
  'python/predictor.c',
  'python/results.c',
  'python/terms.c',
)

# The loops use atomics from OpenMP 3.1, and idle threads wait by the means of POSIX.
openmp = dependency(
  'openmp',
  version: '>=3.1',
  required: get_option('auto_features').require(cc.has_header('pthread.h')),
)
core_dependencies = [openmp, dependency('threads'), cc.find_library('m', required: false)]
if openmp.found()
  core_sources += files('base/pool.c', 'base/semaphore.c')
endif

core = declare_dependency(
  link_with: static_library(
    'core',
    core_sources,
    c_args: core_args + cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math'),
    dependencies: core_dependencies,
    link_with: tables,
    kwargs: library_options,
  ),
  dependencies: core_dependencies,
  include_directories: core_includes,
)
