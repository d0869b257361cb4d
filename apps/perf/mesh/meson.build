# mrc_mesh_bw, which measures writes among many hosts at once, and finds their faulty planes.
may_use = ['apps/common', 'apps/perf/common', 'lib/base']

perf_mesh_timed_sources = files('traffic.cpp')

perf_mesh_sources = files(
  'blame.cpp',
  'evidence.cpp',
  'group.cpp',
  'plan.cpp',
  'probing.cpp',
  'rank.cpp',
  'rates.cpp',
  'report.cpp',
  'symptoms.cpp',
  'verdict.cpp',
)

mesh_bw_main = files('main.cpp')
