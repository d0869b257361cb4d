# mrc doctor: checks the config, the host and the network.
may_use = ['apps/common', 'apps/mrc/shared', 'lib/base', 'lib/ports/shared', 'lib/host']

mrc_doctor_sources = files(
  'doctor.cpp',
  'live_checks.cpp',
  'path_probes.cpp',
  'peer_checks.cpp',
)
cli_flag_sources += files('flags.cpp')
