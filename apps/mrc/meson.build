# The `mrc` command. Each subcommand has a folder, which holds its flags too.
may_use = [
  'apps/common', 'apps/mrc/ctl', 'apps/mrc/decode', 'apps/mrc/doctor', 'apps/mrc/help',
  'apps/mrc/init', 'apps/mrc/map', 'apps/mrc/plan', 'apps/mrc/report', 'apps/mrc/run',
  'apps/mrc/serve', 'apps/mrc/shared', 'apps/mrc/sim', 'apps/mrc/stat', 'apps/mrc/switch',
  'lib/base',
]

# Each of these two lists is compiled as one unit, so file-local names must be unique in all of apps/mrc.
cli_sources = []
cli_flag_sources = files('main.cpp')
foreach folder : [
  'shared', 'ctl', 'decode', 'doctor', 'init', 'map', 'plan', 'run', 'sim', 'stat', 'switch',
  'report', 'serve', 'help',
]
  subdir(folder)
  cli_sources += get_variable('mrc_' + folder + '_sources')
endforeach

# The flags are parsed once, and optimising CLI11 would take longer than all the rest.
cli_flags = static_library('cli_flags', cli_flag_sources,
  dependencies: [common, cli11],
  override_options: unoptimised,
)
