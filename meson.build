project(
  'fastsvm',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.4',
  default_options: ['c_std=c99', 'buildtype=release', 'warning_level=3'],
)

cc = meson.get_compiler('c')
fs = import('fs')

subdir('csrc')
subdir('tests/c')

# A cross build has no Python of its own to extend: it is there to run the C tests.
if get_option('python')
  py = import('python').find_installation(pure: false)
  subdir('fastsvm')
  subdir('tests')
endif
