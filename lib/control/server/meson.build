# The control socket's end in a process that has ports.
may_use = ['lib/base', 'lib/ports/shared', 'lib/path', 'lib/runtime', 'lib/control/model', 'lib/mapper']

control_server_sources = files(
  'counter_names.cpp',
  'service.cpp',
  'session.cpp',
  'status.cpp',
)
