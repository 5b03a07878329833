sources = [
  '__init__.py',
  'estimators.py',
  'folds.py',
  'gamma_grid.py',
  'grams.py',
  'metadata.py',
  'path.py',
  'results.py',
  'scoring.py',
  'search.py',
  'strategies.py',
  'tasks.py',
  'trials.py',
  'validator.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
