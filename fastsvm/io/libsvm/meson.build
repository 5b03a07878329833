sources = [
  '__init__.py',
  'reader.py',
  'writer.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder / subfolder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
