sources = [
  '__init__.py',
  'base.py',
  'calibration.py',
  'classifiers.py',
  'derivatives.py',
  'gram_input.py',
  'hyperplane_derivatives.py',
  'hyperplanes.py',
  'kernel_base.py',
  'linear_base.py',
  'linear_classifier.py',
  'linear_kernel.py',
  'linear_regressor.py',
  'offsets.py',
  'one_class.py',
  'one_vs_one.py',
  'pairs.py',
  'pegasos.py',
  'progress.py',
  'regressors.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
