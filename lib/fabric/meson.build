# The model of switches and links, and its faults.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/link', 'lib/config']

fabric_sources = files(
  'fabric.cpp',
  'fault.cpp',
  'forwarding.cpp',
  'network.cpp',
)
