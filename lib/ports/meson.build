# The interface of a NIC, and the ports that wrap its own to inject faults or capture frames.
may_use = ['lib/link', 'lib/base', 'lib/wire', 'lib/topology', 'lib/engine', 'lib/config']

ports_sources = files(
  'capture_port.cpp',
  'fault_port.cpp',
)
