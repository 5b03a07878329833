sources = [
  '__init__.py',
  'agreement.py',
  'archive.py',
  'atomic.py',
  'codes.py',
  'edges.py',
  'exchange.py',
  'float32.py',
  'folding.py',
  'jumps.py',
  'nesting.py',
  'numerics.py',
  'parts.py',
  'svmlight.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach

foreach subfolder : ['c', 'libsvm', 'onnx', 'probes', 'sklearn']
  subdir(subfolder)
endforeach
