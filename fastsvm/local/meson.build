sources = ['__init__.py', 'cell.py', 'estimators.py', 'fitted.py']
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
