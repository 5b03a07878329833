# The registry of built-in kernels. NAME.c defines the descriptor fsvm_term_NAME.
terms = [
  'linear',
  'poly',
  'rbf',
  'sigmoid',
  'laplacian',
]

core_sources += files('exponential.c', 'registry.c')
registry = ''
foreach name : terms
  core_sources += files(f'@name@.c')
  registry += f'TERM(@name@)'
endforeach
core_args += '-DFSVM_TERMS=' + registry
