# The sending end of a reliable packet stream: recovery, congestion control and the choice of paths.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/congestion', 'lib/queues', 'lib/link',
]

sender_sources = files(
  'packetizer.cpp',
  'path_control.cpp',
  'plane_control.cpp',
  'plane_diagnosis.cpp',
  'recovery.cpp',
  'retry_timer.cpp',
  'stream_sender.cpp',
)
