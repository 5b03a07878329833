sources = [
  '__init__.py',
  'export.py',
  'foreign.py',
  'graph.py',
  'heads.py',
  'inputs.py',
  'local.py',
  'models.py',
  'values.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder / subfolder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
