# Not Meson's own Cython rule, which looks along PATH again at build time: every module must come from the
# same Cython as the shared one below, or none will import.
fs = import('fs')
cython = find_program('cython', version: '>=3.1')
checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-X', 'language_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-X', 'boundscheck=@0@,initializedcheck=@0@'.format(checked),
  '--shared=robustboot._kernels._memoryviews',
  '-I', meson.project_source_root() / 'src',
]

# Cython's memoryview support, compiled once instead of into every module that uses it.
memoryviews = custom_target(output: '_memoryviews.c', command: [cython, '--generate-shared=@OUTPUT@'])
py.extension_module('_memoryviews', memoryviews, subdir: 'robustboot/_kernels', install: true)

# Files are found by pattern, so that a new family needs no line here, and strays in a working tree reach no wheel.
find = [
  py, '-I', '-c',
  'import glob, os, sys; print(*sorted(f.replace(os.sep, "/") for p in sys.argv[2:] for f in glob.glob(p, root_dir=sys.argv[1], recursive=True)))',
  meson.current_source_dir(),
]

foreach source : run_command(find, '**/*.pyx', check: true).stdout().split()
  module = fs.replace_suffix(source, '')
  unique = module.underscorify()
  generated = custom_target(
    input: source, output: unique + '.c', depfile: unique + '.c.dep',
    command: [cython, cython_args, '--depfile', '@INPUT@', '-o', '@OUTPUT@'],
  )
  py.extension_module(
    fs.name(module), generated,
    c_args: cc.get_supported_arguments('-fno-math-errno'),
    include_directories: kernels_include,
    link_with: module == '_kernels/isa' ? [kernels_library] : [],
    dependencies: math_library,
    build_subdir: unique,  # since two families may have modules of one name
    subdir: 'robustboot' / fs.parent(source),
    install: true,
  )
endforeach

shipped = run_command(find, '**/*.py', '**/*.pyi', '**/*.csv', 'py.typed', 'cython_api.pxd', check: true)
py.install_sources(shipped.stdout().split(), subdir: 'robustboot', preserve_path: true)
