# mrc sim: runs a scenario in the simulator, and reports on it.
may_use = ['apps/mrc/shared', 'lib/base', 'lib/sim', 'lib/sim/roce']

mrc_sim_sources = files(
  'report.cpp',
  'sim.cpp',
  'summary.cpp',
)
cli_flag_sources += files('flags.cpp')
