sources = [
  '__init__.py',
  'margins.py',
  'support.py',
  'wrappers.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
