# Copying the Python files beside the extension makes the build folder a whole package, which is
# what `meson test` imports. A copy cannot go into a subfolder, so each has its own meson.build.
package = [
  py.extension_module(
    '_core',
    binding_sources,
    c_args: [
      '-DFSVM_VERSION="@0@"'.format(meson.project_version()),
      '-DFSVM_COMPILER="@0@ @1@"'.format(cc.get_id(), cc.version()),
    ],
    dependencies: [core, dependency('numpy', include_type: 'system')],
    install: true,
    subdir: 'fastsvm',
  ),
]

folders = [
  '_model',
  '_solvers',
  '_state',
  'analysis',
  'auto',
  'cli',
  'compression',
  'distributed',
  'estimators',
  'io',
  'kernels',
  'local',
  'plot',
  'table',
  'tuning',
]

sources = [
  '__init__.py',
  '__main__.py',
  '_core.pyi',
  '_estimator.py',
  '_help.py',
  '_parameters.py',
  '_runtime.py',
  '_sklearn_svm.py',
  '_types.py',
  '_validation.py',
  '_wording.py',
  'patching.py',
  'py.typed',
]
py.install_sources(sources, subdir: 'fastsvm')
foreach source : sources
  package += fs.copyfile(source)
endforeach

foreach folder : folders
  subdir(folder)
endforeach
