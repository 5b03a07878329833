sources = [
  '__init__.py',
  'boundary.py',
  'calibration.py',
  'eigenvalues.py',
  'explanation.py',
  'history.py',
  'margin_histogram.py',
  'style.py',
  'tuning.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
