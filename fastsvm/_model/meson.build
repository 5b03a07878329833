sources = [
  '__init__.py',
  'base.py',
  'conformal.py',
  'fitted.py',
  'heads.py',
  'inputs.py',
  'kernel.py',
  'linear.py',
  'local.py',
  'pairs.py',
  'partition.py',
  'ranking.py',
  'records.py',
  'reports.py',
  'resolve.py',
  'stream.py',
  'translation.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
