# Packet sockets on kernel interfaces.
may_use = ['lib/base', 'lib/wire']

packet_sources = files(
  'packet_socket.cpp',
)
