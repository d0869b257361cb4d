# Checks of the host's set-up, for `mrc doctor` and for errors at the start.
may_use = ['lib/base', 'lib/config']

host_sources = files(
  'pci_device.cpp',
  'set_up_checks.cpp',
  'tuning_checks.cpp',
)
