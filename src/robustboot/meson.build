checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-X', 'language_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-X', 'boundscheck=@0@,initializedcheck=@0@'.format(checked),
]

modules = [
  'columns', 'components', 'dense', 'design', 'draws', 'em', 'em_starts', 'equations', 'estimate', 'groups',
  'irls', 'isa', 'levels', 'linearise', 'losses', 'mixture', 'one_step', 'passes', 'regression', 'scale',
  'search', 'starts', 'subsets', 'team', 'whole',
]
foreach name : modules
  py.extension_module(
    name, '_core' / name + '.pyx',
    cython_args: cython_args,
    c_args: cc.get_supported_arguments('-fno-math-errno'),
    include_directories: kernels_include,
    link_with: name == 'isa' ? [kernels_library] : [],
    dependencies: math_library,
    subdir: 'robustboot/_core',
    install: true,
  )
endforeach

py.extension_module(
  'cython_api', 'cython_api.pyx',
  cython_args: cython_args,
  include_directories: kernels_include,
  dependencies: math_library,
  subdir: 'robustboot',
  install: true,
)

private_sources = ['meson.build', 'cython_api.pyx']
foreach name : modules
  private_sources += ['_core' / name + '.pyx', '_core' / name + '.pxd']
endforeach
install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'robustboot',
  strip_directory: true,
  exclude_files: private_sources + ['_core/student.pxd', '_core/types.pxd'],
  exclude_directories: [
    '__pycache__', '_core/__pycache__', '_inference/__pycache__', '_input/__pycache__',
    '_models/__pycache__', 'datasets/__pycache__', 'reference/__pycache__',
  ],
  install_tag: 'python-runtime',
)
