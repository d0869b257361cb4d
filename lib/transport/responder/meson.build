# The receiving half of a QP.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/queues', 'lib/link']

responder_sources = files(
  'acknowledger.cpp',
  'receive_window.cpp',
  'responder.cpp',
)
