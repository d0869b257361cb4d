# Runs one engine in real time: its lock, its background thread, and who runs it when.
may_use = ['lib/base', 'lib/wire', 'lib/queues', 'lib/link', 'lib/engine']

runner_sources = files(
  'engine_lock.cpp',
  'runner.cpp',
)
