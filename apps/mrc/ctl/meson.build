# mrc ctl: sets profiles, denies paths and takes ports out of service.
may_use = [
  'apps/common', 'apps/mrc/shared', 'lib/base', 'lib/control/client', 'lib/control/model',
  'lib/control/server',
]

mrc_ctl_sources = files(
  'event_summary.cpp',
  'events.cpp',
  'paths.cpp',
  'profiles.cpp',
  'show.cpp',
)
cli_flag_sources += files('flags.cpp')
