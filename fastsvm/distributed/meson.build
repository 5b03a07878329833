sources = [
  '__init__.py',
  'alignment.py',
  'backend.py',
  'cells.py',
  'chunks.py',
  'engine.py',
  'fitting.py',
  'inputs.py',
  'kernel_rounds.py',
  'line_search.py',
  'linear_rounds.py',
  'linear_steps.py',
  'local_start.py',
  'prediction.py',
  'rounds.py',
  'selection.py',
  'shards.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
