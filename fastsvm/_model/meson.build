sources = [
  '__init__.py',
  'base.py',
  'fitted.py',
  'kernel.py',
  'linear.py',
  'pairs.py',
  'partition.py',
  'records.py',
  'reports.py',
  'stream.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
