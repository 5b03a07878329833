sources = [
  '__init__.py',
  'arguments.py',
  'demo.py',
  'describe.py',
  'evaluate.py',
  'explain.py',
  'export.py',
  'faults.py',
  'features.py',
  'held_out.py',
  'matching.py',
  'models.py',
  'new_data.py',
  'output.py',
  'picture.py',
  'predict.py',
  'quality.py',
  'ranges.py',
  'roles.py',
  'run.py',
  'scoring.py',
  'sparse.py',
  'targets.py',
  'train.py',
  'training_data.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
