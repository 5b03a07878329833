core_sources += files(
  'centre.c', 'cholesky.c',
  'duplicates.c',
  'inverted.c',
  'kd_tree.c',
  'matrix.c',
  'weighted_gram.c',
  'panel.c',
  'partition.c',
  'product.c',
  'row_products.c', 'rows.c',
)
