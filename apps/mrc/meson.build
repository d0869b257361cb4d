# The `mrc` command. Each subcommand has a folder, which holds its flags too.
may_use = [
  'apps/mrc/ctl', 'apps/mrc/decode', 'apps/mrc/doctor', 'apps/mrc/init', 'apps/mrc/map',
  'apps/mrc/plan', 'apps/mrc/run', 'apps/mrc/shared', 'apps/mrc/sim', 'apps/mrc/stat',
  'apps/mrc/switch', 'lib/base',
]

# These sources are compiled as one unit, so file-local names must be unique in all of apps/mrc.
cli_sources = files('main.cpp')
foreach folder : [
  'shared', 'ctl', 'decode', 'doctor', 'init', 'map', 'plan', 'run', 'sim', 'stat', 'switch',
]
  subdir(folder)
  cli_sources += get_variable('mrc_' + folder + '_sources')
endforeach
