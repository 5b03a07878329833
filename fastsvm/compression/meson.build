sources = ['__init__.py', 'api.py', 'bounds.py', 'choice.py', 'detectors.py', 'losses.py', 'primal.py', 'projection.py', 'refit.py', 'rows.py', 'search.py', 'sizes.py']
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
