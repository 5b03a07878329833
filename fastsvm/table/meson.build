sources = ['__init__.py', 'categories.py', 'columns.py', 'model.py']
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
