# The ibv_* calls, a thin view of the same objects.
may_use = ['lib/base', 'lib/config', 'lib/runtime', 'lib/objects', 'lib/control/client', 'lib/api/cm']

verbs_api_sources = files(
  'identity.cpp',
  'operations.cpp',
  'preload_calls.cpp',
  'provider.cpp',
  'provider_layout.cpp',
  'real_library.cpp',
  'wrap_addresses.cpp',
  'wrap_device.cpp',
  'wrap_memory.cpp',
  'wrap_queues.cpp',
)
verbs_map = meson.current_source_dir() / 'libmrc.map'
