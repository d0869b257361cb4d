# Reads the frames of a pcap or pcapng capture from a file or a pipe, which gzip may have compressed.
may_use = ['lib/base']

capture_reader_sources = files(
  'byte_stream.cpp',
  'gzip_stream.cpp',
  'open_capture.cpp',
  'pcap_reader.cpp',
  'pcapng_reader.cpp',
)
