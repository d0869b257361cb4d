# Time, errors, logging, units and small containers.
may_use = []

base_sources = files(
  'error.cpp',
  'escape.cpp',
  'files.cpp',
  'fork.cpp',
  'log.cpp',
  'network_interface.cpp',
  'units.cpp',
)
