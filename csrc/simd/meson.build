# Each instruction set compiles the same sources with its own flags, in both precisions.
vector_sources = files(
  'codes.c',
  'derivative.c',
  'map.c',
  'postings.c',
  'selection.c',
  'shapley.c',
  'sum.c',
  'table.c',
  'tile.c',
)
reference_sources = files('codes.c', 'postings.c', 'reference.c')

has_vectors = cc.compiles(
  'typedef float v __attribute__((vector_size(16))); v f(v a) { return a * 2; }',
  name: 'vector extensions',
)
has_wide_vectors = has_vectors and host_machine.cpu_family() == 'x86_64'
# Strict C99 mode forbids fused multiply-adds unless asked.
vector_args = cc.get_supported_arguments(
  gnu_prefix + '-ffp-contract=fast',
  gnu_prefix + '-fno-trapping-math',
)
if has_wide_vectors and cc.get_id() == 'gcc' and host_machine.system() == 'windows'
  # There GCC spills wide vectors as if the stack were aligned for them, and it is not.
  unaligned = cc.get_supported_arguments('-Wa,-muse-unaligned-vector-move')
  has_wide_vectors = unaligned != []
  vector_args += unaligned
endif

instruction_sets = {}
if has_vectors and host_machine.cpu_family() == 'aarch64'
  instruction_sets += {'neon': ['-DFSVM_VECTOR_BYTES=16', '-DFSVM_REGISTERS=32']}
elif has_vectors
  instruction_sets += {'baseline': ['-DFSVM_VECTOR_BYTES=16', '-DFSVM_REGISTERS=16']}
endif
if has_wide_vectors
  instruction_sets += {
    'avx2': ['-DFSVM_VECTOR_BYTES=32', '-DFSVM_REGISTERS=16', '-mavx2', '-mfma'],
    'avx512': ['-DFSVM_VECTOR_BYTES=64', '-DFSVM_REGISTERS=32', '-mavx512f', '-mfma'],
  }
endif

tables = []
foreach isa, flags : instruction_sets + {'reference': []}
  foreach bits : ['32', '64']
    tables += static_library(
      f'@isa@_f@bits@',
      isa == 'reference' ? reference_sources : vector_sources,
      c_args: [f'-DFSVM_ISA=@isa@', f'-DFSVM_BITS=@bits@', flags]
      + (isa == 'reference' ? [] : vector_args),
      kwargs: library_options,
    )
  endforeach
  core_args += '-DFSVM_HAVE_' + isa.to_upper()
endforeach

# The baseline has no instructions for integer tiles, and AVX-512 has them only in extensions.
integer_flags = {'avx2': [], 'avx512': ['-mavx512bw', '-mavx512vnni', '-mavx512vpopcntdq'], 'neon': []}
foreach isa, flags : instruction_sets
  if isa in integer_flags
    tables += static_library(
      f'@isa@_integer',
      'integer.c',
      c_args: [f'-DFSVM_INTEGER_OPS=fsvm_integer_@isa@', flags, integer_flags[isa], vector_args],
      kwargs: library_options,
    )
  endif
endforeach
core_sources += files('dispatch.c', 'integer_reference.c')
