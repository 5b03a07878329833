sources = [
  '__init__.py',
  'check.py',
  'export.py',
  'heads.py',
  'inputs.py',
  'local.py',
  'source.py',
  'values.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder / subfolder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
