# mrc map: locates faulty links and switches with probes.
may_use = [
  'apps/common', 'apps/mrc/shared', 'lib/base', 'lib/control/client', 'lib/control/model',
  'lib/mapper', 'lib/sim',
]

mrc_map_sources = files(
  'map.cpp',
  'report.cpp',
)
cli_flag_sources += files('flags.cpp')
