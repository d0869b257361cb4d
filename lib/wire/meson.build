# Header layouts, PSNs, the iCRC, frame templates and the parser.
may_use = ['lib/base']

wire_sources = files(
  'crc32.cpp',
  'frame_template.cpp',
  'icrc.cpp',
  'neighbour.cpp',
  'packet.cpp',
)
# The tools and the DPDK driver need addresses, but none of the rest.
address_sources = files('address.cpp')
