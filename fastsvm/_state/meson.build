sources = [
  '__init__.py',
  'codec.py',
  'fields.py',
  'values.py',
  'version1.py',
  'version2.py',
  'versions.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
