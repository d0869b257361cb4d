# mrc_write_bw and mrc_write_lat, which measure writes between two processes.
may_use = ['apps/common', 'apps/perf/common', 'lib/base', 'lib/wire']

perf_write_timed_sources = files(
  'bandwidth.cpp',
  'latency.cpp',
  'progress.cpp',
  'raw.cpp',
  'session.cpp',
)

perf_write_sources = files(
  'handshake.cpp',
  'json_report.cpp',
  'plain_report.cpp',
  'session_messages.cpp',
  'text_report.cpp',
  'tool.cpp',
)
