# The half of an RC QP that carries out the peer's requests.
may_use = [
  'lib/base', 'lib/wire', 'lib/queues', 'lib/link', 'lib/transport/sender',
  'lib/transport/receiver',
]

responder_sources = files(
  'read_responder.cpp',
  'responder.cpp',
  'sends_and_reads.cpp',
)
