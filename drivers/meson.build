driver_headers = include_directories('.')

dpdk_sources = files(
  'dpdk/dpdk_nic.cpp',
  'dpdk/eal.cpp',
  'dpdk/ethdev_port.cpp',
  'dpdk/ethdev_queues.cpp',
  'dpdk/flow_rules.cpp',
  'dpdk/interrupt_gate.cpp',
  'dpdk/kernel_port.cpp',
  'dpdk/mbuf_pool.cpp',
  'dpdk/memif_keeper.cpp',
  'dpdk/packet_socket.cpp',
  'dpdk/pci_port.cpp',
  'dpdk/port_monitor.cpp',
  'dpdk/receive_filters.cpp',
  'dpdk/virtual_port.cpp',
)

verbs_map = 'drivers/verbs/libmrc.map'
verbs_sources = files(
  'verbs/identity.cpp',
  'verbs/operations.cpp',
  'verbs/provider.cpp',
  'verbs/provider_layout.cpp',
  'verbs/real_library.cpp',
  'verbs/wrap_device.cpp',
  'verbs/wrap_memory.cpp',
  'verbs/wrap_queues.cpp',
)
