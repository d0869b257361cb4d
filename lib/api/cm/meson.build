# Stands in for the kernel's RDMA connection manager, below the stock librdmacm.
may_use = ['lib/base', 'lib/wire', 'lib/config', 'lib/runtime', 'lib/objects']

cm_message_sources = files('message.cpp')
cm_sources = cm_message_sources + files(
  'channel.cpp',
  'commands.cpp',
  'id.cpp',
  'manager.cpp',
  'poller.cpp',
  'socket_address.cpp',
)
