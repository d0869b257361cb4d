# The process's device: threads, locks, fork, exit, and loading the DPDK driver.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/queues', 'lib/link', 'lib/node',
  'lib/engine', 'lib/config', 'lib/host', 'lib/ports', 'lib/ports/ring', 'lib/ports/shared',
  'lib/runtime/runner',
]

runtime_sources = files(
  'device.cpp',
  'device_ports.cpp',
  'driver.cpp',
  'engine_group.cpp',
  'inquiry.cpp',
  'port_mtus.cpp',
  'process_exit.cpp',
  'run_record.cpp',
)
