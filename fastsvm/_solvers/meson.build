sources = [
  '__init__.py',
  'backend.py',
  'kernel.py',
  'linear.py',
  'offsets.py',
  'problems.py',
  'warm_start.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
