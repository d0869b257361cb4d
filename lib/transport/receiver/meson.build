# The receiving end of a reliable packet stream: the PSN window, placement and acknowledgements.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/queues', 'lib/link']

receiver_sources = files(
  'acknowledger.cpp',
  'receive_window.cpp',
  'stream_receiver.cpp',
)
