sources = [
  '__init__.py',
  'batches.py',
  'formulations.py',
  'linear.py',
  'report.py',
  'routing.py',
  'smo.py',
  'starts.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
