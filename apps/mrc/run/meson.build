# mrc run: runs a verbs program with mrc0 among its devices.
may_use = ['apps/mrc/shared', 'lib/base', 'lib/config']

mrc_run_sources = files(
  'device_files.cpp',
  'provider_host.cpp',
  'run.cpp',
  'variables.cpp',
)
cli_flag_sources += files('flags.cpp')
