# The stand-in for libibverbs, which loads the preload ahead of the real library.
may_use = []

# Every version that libibverbs has or may come to have, so that upgrading it breaks nothing. A
# symbol that it lacks is still reported as missing.
versions = ''
foreach step : range(64)
  versions += 'IBVERBS_1.@0@ {}; IBVERBS_PRIVATE_@1@ {}; '.format(step, step + 34)
endforeach
standin_map = configure_file(input: 'standin.map.in', output: 'standin.map',
  configuration: {'VERSIONS': versions})

link = [meson.get_compiler('c').cmd_array(), '-shared', '-o', '@OUTPUT@']

# Linking with this makes the stand-in name the real library by its path, as both have one SONAME.
real_by_path = custom_target(input: 'standin.c', output: 'real_by_path.so',
  command: [link, '@INPUT@', '-Wl,-soname,' + system_libibverbs])

# Linked by hand, because the order of its unused dependencies is all there is to it.
standin_directory = get_option('libdir') / 'mrc'
standin = [custom_target(input: ['standin.c', preload, real_by_path], output: 'libibverbs.so.1',
  command: [link, '-Wl,--no-as-needed', '@INPUT@', '-Wl,-soname,libibverbs.so.1',
    '-Wl,-rpath,$ORIGIN', '-Wl,--version-script=' + meson.current_build_dir() / 'standin.map'],
  depend_files: standin_map,
  install: true,
  install_dir: standin_directory,
)]

foreach name, targets : {
  'libibverbs.so': ['libibverbs.so.1', 'libibverbs.so.1'],
  'libmrc.so.0': ['../../../libmrc.so.0', '../libmrc.so.0'],
  'libmrc-preload.so': ['../../../libmrc-preload.so', '../libmrc-preload.so'],
}
  standin += custom_target(output: name, command: ['ln', '-sf', targets[0], '@OUTPUT@'],
    depends: standin[0], build_by_default: true)
  install_symlink(name, pointing_to: targets[1], install_dir: standin_directory)
endforeach
