# The QP, with its states and attributes.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/congestion', 'lib/queues',
  'lib/link', 'lib/transport/requester', 'lib/transport/responder',
]

transport_sources = files(
  'qp_attributes.cpp',
  'queue_pair.cpp',
)

subdir('requester')
subdir('responder')
