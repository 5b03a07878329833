sources = [
  '__init__.py',
  'archive.py',
  'atomic.py',
  'expansion.py',
  'fields.py',
  'invariants.py',
  'libsvm_reader.py',
  'libsvm_writer.py',
  'onnx.py',
  'onnx_maps.py',
  'preparation.py',
  'schema.py',
  'scikit_learn.py',
  'svmlight.py',
  'table_model.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
