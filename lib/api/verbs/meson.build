# The ibv_* calls, a thin view of the same objects.
may_use = ['lib/base', 'lib/objects', 'lib/control/client']

verbs_api_sources = files(
  'identity.cpp',
  'operations.cpp',
  'provider.cpp',
  'provider_layout.cpp',
  'real_library.cpp',
  'wrap_device.cpp',
  'wrap_memory.cpp',
  'wrap_queues.cpp',
)
verbs_map = meson.current_source_dir() / 'libmrc.map'
