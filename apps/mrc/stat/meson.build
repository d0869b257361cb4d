# mrc stat: shows the counters of running processes.
may_use = ['apps/common', 'apps/mrc/shared', 'lib/base', 'lib/control/client', 'lib/control/model']

mrc_stat_sources = files(
  'prometheus.cpp',
  'stat.cpp',
  'text.cpp',
)
cli_flag_sources += files('flags.cpp')
