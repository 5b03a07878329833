sources = ['__init__.py', 'api.py', 'bounds.py', 'choice.py', 'detectors.py', 'heads.py', 'losses.py', 'primal.py', 'projection.py', 'refit.py', 'rows.py', 'search.py', 'sizes.py', 'task.py']
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
