# mrc report: turns the JSON files of the perf tools into one HTML page.
may_use = ['apps/common', 'apps/mrc/shared', 'lib/base']

mrc_report_sources = files(
  'page.cpp',
  'report.cpp',
  'results.cpp',
)
cli_flag_sources += files('flags.cpp')
