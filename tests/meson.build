environment = environment({
  'PYTHONPATH': meson.project_build_root(),
  'FASTSVM_BUILD_DIR': meson.project_build_root(),
})

# Python is not built with the sanitizer, so its runtime must be loaded first. SciPy throws C++
# exceptions, and the interpreter never frees much of what it allocates: leaks are for the C tests.
if get_option('b_sanitize').contains('address') and cc.get_id() == 'gcc'
  foreach library : ['libasan.so', 'libstdc++.so']
    found = run_command(cc.cmd_array(), '-print-file-name=' + library, check: true)
    environment.append('LD_PRELOAD', found.stdout().strip())
  endforeach
  environment.set('ASAN_OPTIONS', 'detect_leaks=0:allocator_may_return_null=1')
  environment.set('PYTHONMALLOC', 'malloc')
endif

test(
  'pytest',
  py,
  args: ['-m', 'pytest', '-q', '--capture=sys'],
  env: environment,
  workdir: meson.project_source_root(),
  depends: package,
  suite: 'python',
  is_parallel: false,
  timeout: 1200,
)
