# What an engine's QPs share: the outbox, the peers, the settings and the counters.
may_use = ['lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/congestion', 'lib/queues']

link_sources = files(
  'outbox.cpp',
  'peer.cpp',
)
