sources = ['__init__.py', 'categories.py', 'cells.py', 'columns.py', 'fitted.py', 'kernel_needs.py', 'kinds.py', 'model.py', 'passing_on.py', 'scoring.py', 'search_units.py']
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
subdir('read')
