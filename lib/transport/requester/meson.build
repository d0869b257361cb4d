# The sending half of a QP.
may_use = [
  'lib/base', 'lib/wire', 'lib/topology', 'lib/path', 'lib/congestion', 'lib/queues', 'lib/link',
]

requester_sources = files(
  'packetizer.cpp',
  'path_control.cpp',
  'plane_control.cpp',
  'plane_diagnosis.cpp',
  'recovery.cpp',
  'requester.cpp',
  'retry_timer.cpp',
)
