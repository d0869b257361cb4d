# mrc_mesh_bw, which measures writes among many hosts at once.
may_use = ['apps/perf/common', 'lib/base']

perf_mesh_timed_sources = files('traffic.cpp')

perf_mesh_sources = files(
  'group.cpp',
  'plan.cpp',
  'rank.cpp',
)

mesh_bw_main = files('main.cpp')
