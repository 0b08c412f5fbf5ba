# Not Meson's own Cython rule, which looks along PATH again at build time: every module must come from the
# same Cython as the shared one below, or none will import.
cython = find_program('cython', version: '>=3.1')
checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-X', 'language_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-X', 'boundscheck=@0@,initializedcheck=@0@'.format(checked),
  '--shared=robustboot._core._memoryviews',
]

# Cython's memoryview support, compiled once instead of into every module that uses it.
memoryviews = custom_target(output: '_memoryviews.c', command: [cython, '--generate-shared=@OUTPUT@'])
py.extension_module('_memoryviews', memoryviews, subdir: 'robustboot/_core', install: true)

modules = [
  'columns', 'components', 'dense', 'design', 'draws', 'em', 'em_starts', 'equations', 'estimate', 'groups', 'irls',
  'isa', 'levels', 'linearise', 'losses', 'mixture', 'one_step', 'passes', 'regression', 'scale', 'search', 'slabs',
  'standardise', 'starts', 'subsets', 'team', 'whiten', 'whole',
]
foreach name : modules + ['cython_api']
  folder = name in modules ? '_core' : ''
  generated = custom_target(
    input: folder / name + '.pyx', output: name + '.c', depfile: name + '.c.dep',
    command: [cython, cython_args, '--depfile', '@INPUT@', '-o', '@OUTPUT@'],
  )
  py.extension_module(
    name, generated,
    c_args: cc.get_supported_arguments('-fno-math-errno'),
    include_directories: kernels_include,
    link_with: name == 'isa' ? [kernels_library] : [],
    dependencies: math_library,
    subdir: 'robustboot' / folder,
    install: true,
  )
endforeach

# By pattern, so that caches and other strays in a working tree never reach a wheel.
shipped = run_command(
  py, '-I', '-c',
  'import glob, sys; print(*sorted(f for p in sys.argv[2:] for f in glob.glob(p, root_dir=sys.argv[1], recursive=True)))',
  meson.current_source_dir(), '**/*.py', '**/*.pyi', '**/*.csv', 'py.typed', 'cython_api.pxd',
  check: true,
)
py.install_sources(shipped.stdout().split(), subdir: 'robustboot', preserve_path: true)
