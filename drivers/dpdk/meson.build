# The EAL, Ethernet ports and mbufs.
may_use = [
  'lib/base', 'lib/wire', 'lib/link', 'lib/engine', 'lib/config', 'lib/ports', 'lib/runtime',
  'drivers/packet', 'drivers/dpdk/libc',
]

subdir('libc')

dpdk_sources = files(
  'dpdk_nic.cpp',
  'eal.cpp',
  'ethdev_port.cpp',
  'ethdev_queues.cpp',
  'flow_rules.cpp',
  'interrupt_gate.cpp',
  'kernel_port.cpp',
  'mbuf_pool.cpp',
  'memif_keeper.cpp',
  'pci_port.cpp',
  'port_monitor.cpp',
  'receive_filters.cpp',
  'virtual_port.cpp',
)
