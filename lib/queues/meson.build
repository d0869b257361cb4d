# Work and completion queues, memory regions, keys and placement.
may_use = ['lib/base', 'lib/wire']

queues_sources = files(
  'completion_queue.cpp',
  'deferred_work.cpp',
  'placed_ranges.cpp',
  'placement.cpp',
  'posted_receives.cpp',
  'receive_queue.cpp',
  'send_queue.cpp',
)
