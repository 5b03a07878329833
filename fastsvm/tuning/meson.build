sources = [
  '__init__.py',
  'copies.py',
  'cross_validation.py',
  'estimators.py',
  'false_alarms.py',
  'fold_fitter.py',
  'fold_scores.py',
  'grids.py',
  'metadata.py',
  'metrics.py',
  'neighbouring.py',
  'passing_on.py',
  'path.py',
  'permutations.py',
  'pipelines.py',
  'progress.py',
  'pruning.py',
  'resampling.py',
  'results.py',
  'scoring.py',
  'search.py',
  'searchlights.py',
  'splits.py',
  'strategies.py',
  'task.py',
  'walker.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
