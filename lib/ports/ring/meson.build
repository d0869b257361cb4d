# The default device's ports: rings in shared memory, between the processes of one host.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/engine', 'lib/config', 'lib/ports']

ring_sources = files(
  'link_end.cpp',
  'local_link.cpp',
  'ring_nic.cpp',
  'segment.cpp',
)
