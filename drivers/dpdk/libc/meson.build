# Replacements for the C library functions with which DPDK opens and uses descriptors.
may_use = ['lib/base']

dpdk_libc_sources = files(
  'descriptors.cpp',
  'imports.cpp',
)
