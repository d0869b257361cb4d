# Each folder's meson.build lists its sources, and in `may_use` the folders whose headers it may
# include. The top-level meson.build links the programs.
subdir('common')
common = declare_dependency(
  link_with: static_library('common', tool_common_sources, dependencies: base),
  include_directories: include_directories('.'),
  dependencies: base,
)

subdir('mrc')
subdir('perf')
subdir('probe_ports')
