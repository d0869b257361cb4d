# mrc switch: emulates a fabric between real endpoints.
may_use = [
  'apps/common', 'apps/mrc/plan', 'apps/mrc/shared', 'lib/base', 'lib/fabric', 'lib/ports',
  'lib/runtime', 'lib/wire',
]

mrc_switch_sources = files(
  'live_switch.cpp',
  'switch.cpp',
)
cli_flag_sources += files('flags.cpp')
