# mrc init: writes a device config.
may_use = ['apps/common', 'apps/mrc/shared', 'lib/base', 'lib/config', 'lib/host']

mrc_init_sources = files(
  'init.cpp',
)
cli_flag_sources += files('flags.cpp')
