core_sources += files(
  'calibration.c',
  'factored_start.c',
  'held_out.c',
  'pair_gram.c',
  'primal.c',
  'problems.c',
  'route.c',
  'sigmoid.c',
  'solve.c',
  'start.c',
  'subsample.c',
  'subsets.c',
)
