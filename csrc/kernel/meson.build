core_sources += files(
  'cache.c',
  'derivative.c',
  'expression.c',
  'fourier.c',
  'gammas.c',
  'gradient.c',
  'gram.c',
  'one_vs_one.c',
  'pairwise.c',
  'points.c',
  'precomputed.c',
  'predictor.c',
  'rounding.c',
  'strips.c',
  'tiler.c',
)
subdir('terms')
