# The half of an RC QP that sends requests, and takes their responses.
may_use = [
  'lib/base', 'lib/wire', 'lib/queues', 'lib/link', 'lib/transport/sender',
  'lib/transport/receiver',
]

requester_sources = files(
  'open_reads.cpp',
  'requester.cpp',
)
