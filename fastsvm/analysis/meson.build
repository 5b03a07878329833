sources = [
  '__init__.py',
  'certificates.py',
  'kernel_claims.py',
  'linear_optimality.py',
  'margins.py',
  'optimality.py',
  'support.py',
  'wrappers.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
