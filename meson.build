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

# Microsoft's compiler has no C99 mode, and its default one lacks `restrict`. Defining that word as
# a macro would break `__declspec(restrict)` in its own headers.
if cc.get_id() == 'msvc'
  add_project_arguments('/std:c11', language: 'c')
endif

subdir('csrc')
subdir('tests/c')

# A cross build has no Python of its own to extend: it is there to run the C tests.
if get_option('python')
  py = import('python').find_installation(pure: false)
  subdir('fastsvm')
  subdir('tests')
endif
