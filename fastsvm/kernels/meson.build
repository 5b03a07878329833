sources = [
  '__init__.py',
  'algebra.py',
  'diagnostics.py',
  'gamma.py',
  'gram_variance.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
