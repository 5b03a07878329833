sources = [
  '__init__.py',
  'base.py',
  'classifiers.py',
  'decision.py',
  'hyperplanes.py',
  'kernel_base.py',
  'linear_base.py',
  'linear_classifier.py',
  'linear_regressor.py',
  'one_class.py',
  'one_vs_one.py',
  'one_vs_rest.py',
  'pegasos.py',
  'probability.py',
  'progress.py',
  'regressors.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
