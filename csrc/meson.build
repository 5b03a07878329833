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
  'base/monitor.c',
  'base/rank.c',
  'base/threads.c',
  'base/twins.c',
)
subdir('simd')
core_sources += files(
  'data/cholesky.c',
  'data/duplicates.c',
  'data/inverted.c',
  'data/matrix.c',
  'data/moments.c',
  'data/panel.c',
  'data/partition.c',
  'data/product.c',
  'data/rows.c',
  'data/secular.c',
  'data/spectrum.c',
  'data/tridiagonal.c',
  'kernel/cache.c',
  'kernel/expression.c',
  'kernel/fourier.c',
  'kernel/gradient.c',
  'kernel/gram.c',
  'kernel/points.c',
  'kernel/predict.c',
  'kernel/rounding.c',
  'kernel/slopes.c',
  'kernel/stored.c',
  'kernel/strips.c',
  'kernel/tiler.c',
  'kernel/widths.c',
  'smo/active.c',
  'smo/ascent.c',
  'smo/block.c',
  'smo/blocked.c',
  'smo/certificate.c',
  'smo/crawl.c',
  'smo/direct.c',
  'smo/local_start.c',
  'smo/merge.c',
  'smo/platt.c',
  'smo/round.c',
  'smo/run.c',
  'smo/screen.c',
  'smo/selection.c',
  'smo/solve.c',
  'smo/steering.c',
  'smo/textbook.c',
  'smo/variables.c',
  'smo/verdict.c',
  'smo/whole.c',
  'linear/conjugate_gradients.c',
  'linear/design.c',
  'linear/dual_cd.c',
  'linear/interior_point.c',
  'linear/joint.c',
  'linear/joint_newton.c',
  'linear/joint_system.c',
  'linear/l1.c',
  'linear/l1_model.c',
  'linear/newton.c',
  'linear/pegasos.c',
  'linear/referee.c',
  'linear/row_factor.c',
  'linear/schedule.c',
  'linear/solve.c',
  'linear/state.c',
  'linear/system.c',
)
binding_sources = files(
  'python/call.c',
  'python/kernel.c',
  'python/linear.c',
  'python/module.c',
  'python/smo.c',
  'python/widths.c',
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
