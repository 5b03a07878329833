core_includes = include_directories('.')
library_options = {
  'include_directories': core_includes,
  'gnu_symbol_visibility': 'hidden',
  'pic': true,
}

# What clang-cl needs before an option of Clang's.
gnu_prefix = cc.get_id() == 'clang-cl' ? '/clang:' : ''

# Each folder includes only those above it.
core_args = []
core_sources = files(
  'base/arena.c',
  'base/clock.c',
  'base/history.c',
  'base/jobs.c',
  'base/monitor.c',
  'base/pool.c',
  'base/rank.c',
  'base/semaphore.c',
  'base/simulation.c',
  'base/system.c',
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
  'python/metric.c',
  'python/module.c',
  'python/predictor.c',
  'python/results.c',
  'python/subsets.c',
  'python/terms.c',
)

# On macOS scikit-learn brings its own runtime, and a second one in the process crashes it.
openmp = dependency(
  'openmp',
  required: get_option('openmp').require(host_machine.system() != 'darwin'),
)
core_dependencies = [openmp, dependency('threads'), cc.find_library('m', required: false)]

core = declare_dependency(
  link_with: static_library(
    'core',
    core_sources,
    c_args: core_args + cc.get_supported_arguments(
      gnu_prefix + '-fno-math-errno',
      gnu_prefix + '-fno-trapping-math',
    ),
    dependencies: core_dependencies,
    link_with: tables,
    kwargs: library_options,
  ),
  dependencies: core_dependencies,
  include_directories: core_includes,
)
