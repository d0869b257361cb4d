# mrc sim: runs a scenario in the simulator, and reports on it.
may_use = ['apps/mrc/shared', 'lib/base', 'lib/sim']

mrc_sim_sources = files(
  'report.cpp',
  'sim.cpp',
)
cli_flag_sources += files('flags.cpp')
