# NSCC, the congestion control.
may_use = ['lib/base', 'lib/topology']

congestion_sources = files(
  'nscc.cpp',
)
