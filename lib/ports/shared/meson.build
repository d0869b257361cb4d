# Ports that several processes share: kernel interfaces, and those of `mrc serve`.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/link', 'lib/engine', 'lib/config', 'lib/ports',
  'lib/ports/ring',
]

shared_ports_sources = files(
  'attachment.cpp',
  'frame_watcher.cpp',
  'served_nic.cpp',
  'shared_interfaces.cpp',
  'shared_memory.cpp',
)
