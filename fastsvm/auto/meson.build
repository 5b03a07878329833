sources = [
  '__init__.py',
  'base.py',
  'calibration.py',
  'encoding.py',
  'estimators.py',
  'fitted.py',
  'fitting.py',
  'frames.py',
  'learning.py',
  'leave_one_out.py',
  'metric.py',
  'noise.py',
  'parameterisation.py',
  'reading.py',
  'remarks.py',
  'sample.py',
  'selection.py',
  'summary.py',
  'trials.py',
]
py.install_sources(sources, subdir: 'fastsvm' / folder)
foreach source : sources
  package += fs.copyfile(source)
endforeach
