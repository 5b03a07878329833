sources = [
  '__init__.py',
  'equals.py',
  'exporter.py',
  'importer.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder / subfolder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
