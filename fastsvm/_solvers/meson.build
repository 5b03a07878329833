sources = [
  '__init__.py',
  'backend.py',
  'calibration.py',
  'cells.py',
  'coupling.py',
  'cross_validator.py',
  'fold_gammas.py',
  'fold_starts.py',
  'folds.py',
  'formulation.py',
  'grams.py',
  'held_out.py',
  'kernel.py',
  'linear.py',
  'means.py',
  'metric.py',
  'offsets.py',
  'partition.py',
  'problems.py',
  'scalers.py',
  'softmax.py',
  'subsets.py',
  'threads.py',
  'warm_start.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
