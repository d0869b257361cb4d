# The poll loop, which has no clock and no thread.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/link', 'lib/transport', 'lib/node']

engine_sources = files(
  'engine.cpp',
)
# A doorbell makes system calls, so it stays out of the data path's joined source.
doorbell_sources = files('doorbell.cpp')
