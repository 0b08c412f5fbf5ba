# One static library for each instruction set, from the same source; dispatch.c picks one at run time.
kernel_sources = files(
  'draws.c', 'lanes.c', 'losses.c', 'mixture.c', 'products.c', 'rough.c', 'rows.c', 'select.c', 'table.c',
)
levels = {'baseline': []}
dispatch_args = []
if host_machine.cpu_family() == 'x86_64'
  levels += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma'],
  }
  dispatch_args += '-DRB_X86_LEVELS'
endif

strict = ['warning_level=2']
contraction = cc.first_supported_argument('-ffp-contract=fast', '/clang:-ffp-contract=fast')
level_libraries = []
foreach level, flags : levels
  level_libraries += static_library(
    'kernels_' + level, kernel_sources,
    c_args: flags + contraction + cc.get_supported_arguments('-fno-math-errno') + ['-DRB_ISA=' + level],
    override_options: strict, gnu_symbol_visibility: 'hidden', pic: true,
  )
endforeach
kernels_library = static_library(
  'kernels', 'dispatch.c',
  c_args: dispatch_args, link_with: level_libraries,
  override_options: strict, gnu_symbol_visibility: 'hidden', pic: true,
)
kernels_include = include_directories('.')
