app_headers = include_directories('.')

perf = declare_dependency(
  link_with: static_library('perf',
    'perf/bandwidth.cpp',
    'perf/buffer.cpp',
    'perf/control_channel.cpp',
    'perf/endpoint.cpp',
    'perf/interruption.cpp',
    'perf/json_report.cpp',
    'perf/latency.cpp',
    'perf/mesh_group.cpp',
    'perf/mesh_plan.cpp',
    'perf/options.cpp',
    'perf/pattern.cpp',
    'perf/progress.cpp',
    'perf/raw.cpp',
    'perf/session.cpp',
    'perf/statistics.cpp',
    'perf/tcp.cpp',
    'perf/text_report.cpp',
    'perf/tool.cpp',
    dependencies: [base, cli11, json],
  ),
  include_directories: app_headers,
  dependencies: base,
)

cli_sources = files(
  'mrc/decode.cpp',
  'mrc/describe_json.cpp',
  'mrc/describe_text.cpp',
  'mrc/doctor.cpp',
  'mrc/init.cpp',
  'mrc/live_checks.cpp',
  'mrc/main.cpp',
  'mrc/provider_host.cpp',
  'mrc/run.cpp',
)
