# Scenarios, simulated hosts and flows.
may_use = [
  'lib/base', 'lib/wire', 'lib/path', 'lib/queues', 'lib/engine', 'lib/config', 'lib/mapper', 'lib/fabric',
]

sim_sources = files(
  'flow.cpp',
  'host.cpp',
  'progress.cpp',
  'result.cpp',
  'scenario.cpp',
  'simulation.cpp',
)
