sources = [
  '__init__.py',
  'formulations.py',
  'report.py',
  'smo.py',
  'starts.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
