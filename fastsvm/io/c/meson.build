sources = [
  '__init__.py',
  'check.py',
  'export.py',
  'heads.py',
  'inputs.py',
  'local.py',
  'sizes.py',
  'source.py',
  'text.py',
  'values.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder / subfolder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
