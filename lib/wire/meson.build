# Header layouts, PSNs, the iCRC, frame templates and the parser.
may_use = ['lib/base', 'lib/wire/crc']

wire_sources = files(
  'frame_template.cpp',
  'header_predictor.cpp',
  'icrc.cpp',
  'neighbour.cpp',
  'packet.cpp',
)
# The tools and the DPDK driver need addresses, but none of the rest.
address_sources = files('address.cpp')
