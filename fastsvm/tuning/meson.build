sources = [
  '__init__.py',
  'conformal.py',
  'cross_validation.py',
  'estimators.py',
  'false_alarms.py',
  'fold_gammas.py',
  'folds.py',
  'gamma_grid.py',
  'metadata.py',
  'metrics.py',
  'neighbouring.py',
  'path.py',
  'permutations.py',
  'pruning.py',
  'results.py',
  'scoring.py',
  'search.py',
  'strategies.py',
  'tasks.py',
  'trials.py',
  'validator.py',
  'walker.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
