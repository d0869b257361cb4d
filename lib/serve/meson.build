# `mrc serve`: owns the ports, and moves frames between them and the rings of its clients.
may_use = [
  'lib/base', 'lib/wire', 'lib/link', 'lib/engine', 'lib/config', 'lib/ports/ring',
  'lib/ports/shared', 'lib/runtime', 'lib/runtime/runner', 'lib/control/model',
]

serve_sources = files(
  'client.cpp',
  'entrance.cpp',
  'forwarder.cpp',
  'frame_rules.cpp',
  'host_agent.cpp',
  'ranges.cpp',
  'server.cpp',
)
