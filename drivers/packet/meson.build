# Packet sockets on kernel interfaces.
may_use = ['lib/link', 'lib/base', 'lib/wire']

packet_sources = files(
  'frame_filter.cpp', 'packet_socket.cpp',
)
