check_kernels = executable(
  'check_kernels', 'check_kernels.c',
  include_directories: kernels_include, link_with: kernels_library, dependencies: math_library,
  override_options: strict,
)
test('kernels', check_kernels, timeout: 600, verbose: true)
