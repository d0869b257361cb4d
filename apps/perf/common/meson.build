# What the perf tools share: options, QPs, buffers, meters and the TCP control connection.
may_use = ['apps/common', 'lib/base', 'lib/wire']

perf_common_timed_sources = files(
  'buffer.cpp',
  'endpoint.cpp',
  'pattern.cpp',
  'rate_meter.cpp',
  'series.cpp',
  'statistics.cpp',
)

perf_common_sources = files(
  'control_channel.cpp',
  'counters.cpp',
  'options.cpp',
  'perftest_flags.cpp',
  'program.cpp',
  'tcp.cpp',
)
