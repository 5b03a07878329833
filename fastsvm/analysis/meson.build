sources = [
  '__init__.py',
  'certificates.py',
  'coalitions.py',
  'explanation.py',
  'kernel_claims.py',
  'linear_optimality.py',
  'margins.py',
  'optimality.py',
  'support.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
