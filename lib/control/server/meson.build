# The control socket's end in a process that has ports.
may_use = ['lib/base', 'lib/path', 'lib/runtime', 'lib/control/model', 'lib/mapper']

control_server_sources = files(
  'service.cpp',
  'session.cpp',
  'status.cpp',
)
