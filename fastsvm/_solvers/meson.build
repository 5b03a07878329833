sources = [
  '__init__.py',
  'backend.py',
  'calibration.py',
  'cells.py',
  'formulation.py',
  'grams.py',
  'kernel.py',
  'linear.py',
  'offsets.py',
  'partition.py',
  'problems.py',
  'threads.py',
  'warm_start.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
