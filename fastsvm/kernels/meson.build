sources = [
  '__init__.py',
  'algebra.py',
  'approximations.py',
  'centring.py',
  'diagnostics.py',
  'embedding.py',
  'expansion.py',
  'gamma.py',
  'gram_variance.py',
  'hessian.py',
  'matrices.py',
  'pairwise.py',
  'precomputed.py',
  'reduced_set.py',
  'shapley.py',
  'steps.py',
  'tanimoto_shapley.py',
  'units.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
