# Config files and fault specifications, read into checked values.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/link']

config_sources = files(
  'device_config.cpp',
  'device_identity.cpp',
  'faults.cpp',
  'local_device.cpp',
  'table_reader.cpp',
  'transport_keys.cpp',
)
