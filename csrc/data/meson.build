core_sources += files(
  'cholesky.c',
  'duplicates.c',
  'inverted.c',
  'matrix.c',
  'weighted_gram.c',
  'panel.c',
  'partition.c',
  'product.c',
  'rows.c',
  'secular.c',
  'spectrum.c',
  'tridiagonal.c',
)
