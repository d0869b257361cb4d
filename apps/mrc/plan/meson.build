# mrc plan: sizes a fabric, and writes its hosts' and switches' configs.
may_use = ['apps/common', 'apps/mrc/shared', 'lib/base', 'lib/config', 'lib/fabric']

mrc_plan_sources = files(
  'designs.cpp',
  'host_config.cpp',
  'links.cpp',
  'linux_config.cpp',
  'plan.cpp',
  'sonic_config.cpp',
  'switch_plan.cpp',
)
cli_flag_sources += files('flags.cpp')
