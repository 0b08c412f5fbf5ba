project(
  'robustboot', 'c',
  license: 'BSD-3-Clause',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=gnu11,c11'],
)

cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error('The kernels use GNU vector extensions, which MSVC lacks. Build with clang-cl: set CC=clang-cl.')
endif
math_library = cc.find_library('m', required: false)

subdir('csrc')
if get_option('kernels_only')
  subdir('tests/kernels')
else
  py = import('python').find_installation(pure: false)
  subdir('src/robustboot')
endif
