# The poll loop, which has no clock and no thread.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/queues', 'lib/link', 'lib/transport', 'lib/node',
]

engine_sources = files(
  'engine.cpp',
  'scheduler.cpp',
)
# A doorbell makes system calls, so it stays out of the data path's joined source.
doorbell_sources = files('doorbell.cpp')
