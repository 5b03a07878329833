sources = ['__init__.py', 'expansions.py', 'inversion.py', 'models.py']
py.install_sources(sources, subdir: 'fastsvm' / folder / subfolder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
