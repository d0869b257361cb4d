# What belongs to the host and not to a QP: neighbours, endpoint operations and loop probes.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/link']

node_sources = files(
  'endpoint_operations.cpp',
  'loop_prober.cpp',
  'neighbours.cpp',
)
