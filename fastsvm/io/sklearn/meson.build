sources = [
  '__init__.py',
  'equals.py',
  'exporter.py',
  'importer.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder / format)
foreach source : sources
  package += fs.copyfile(source)
endforeach
