# The controller's state, its rules and its file, and the socket that carries it.
may_use = ['lib/base', 'lib/path', 'lib/link', 'lib/config']

control_model_sources = files(
  'cc_rules.cpp',
  'control_socket.cpp',
  'ev_rules.cpp',
  'evs.cpp',
  'format_rules.cpp',
  'json.cpp',
  'policy.cpp',
  'store.cpp',
  'target.cpp',
)
