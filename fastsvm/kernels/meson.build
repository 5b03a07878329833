sources = [
  '__init__.py',
  'algebra.py',
  'approximations.py',
  'centring.py',
  'diagnostics.py',
  'expansion.py',
  'gamma.py',
  'gram_variance.py',
  'hessian.py',
  'matrices.py',
  'pairwise.py',
  'precomputed.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
