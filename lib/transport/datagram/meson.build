# The two halves of a UD QP, and address handles.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/queues', 'lib/link',
  'lib/transport/sender',
]

datagram_sources = files(
  'datagram_receiver.cpp',
  'datagram_sender.cpp',
)
