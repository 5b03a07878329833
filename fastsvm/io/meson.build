sources = [
  '__init__.py',
  'agreement.py',
  'archive.py',
  'atomic.py',
  'c_answers.py',
  'c_check.py',
  'c_export.py',
  'c_inputs.py',
  'c_source.py',
  'c_values.py',
  'exchange.py',
  'libsvm_reader.py',
  'libsvm_writer.py',
  'nesting.py',
  'onnx.py',
  'onnx_export.py',
  'onnx_graph.py',
  'onnx_models.py',
  'onnx_steps.py',
  'onnx_wrappers.py',
  'preparation.py',
  'probes.py',
  'scikit_learn.py',
  'svmlight.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
