# Congestion control: NSCC, pacing below its least window, and the limits of single planes.
may_use = ['lib/base', 'lib/topology']

congestion_sources = files(
  'nscc.cpp',
  'pacer.cpp',
)
