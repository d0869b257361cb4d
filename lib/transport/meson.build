# The QP, with its states and attributes.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/congestion', 'lib/queues',
  'lib/link', 'lib/transport/sender', 'lib/transport/receiver', 'lib/transport/requester',
  'lib/transport/responder', 'lib/transport/datagram',
]

transport_sources = files(
  'qp_attributes.cpp',
  'qp_posting.cpp',
  'qp_traffic.cpp',
  'queue_pair.cpp',
)

subdir('sender')
subdir('receiver')
subdir('requester')
subdir('responder')
subdir('datagram')
