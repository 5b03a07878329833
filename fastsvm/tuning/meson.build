sources = [
  '__init__.py',
  'estimators.py',
  'folds.py',
  'grams.py',
  'metadata.py',
  'path.py',
  'reach.py',
  'results.py',
  'scoring.py',
  'search.py',
  'strategies.py',
  'tasks.py',
  'trail.py',
  'trials.py',
  'validator.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
