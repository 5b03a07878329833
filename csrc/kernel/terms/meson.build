# The registry of built-in kernels. NAME.c defines the descriptor fsvm_term_NAME.
terms = [
  'linear',
  'poly',
  'rbf',
  'sigmoid',
  'laplacian',
  'matern',
  'chi2',
  'cosine',
  'tanimoto',
]

core_sources += files('exponential.c', 'identity.c', 'registry.c')
registry = ''
foreach name : terms
  core_sources += files(f'@name@.c')
  registry += f'TERM(@name@)'
endforeach
core_args += '-DFSVM_TERMS=' + registry
