# The code of the perf tools, as two libraries that call each other. Each is compiled as one unit,
# so file-local names must be unique in all of apps/perf.
may_use = ['apps/perf/write']

subdir('common')
subdir('write')
subdir('mesh')

write_bw_main = files('write_bw.cpp')
write_lat_main = files('write_lat.cpp')

# The timed loops and what they call are fully optimised. Keep CLI11 and nlohmann/json.hpp out of
# these sources and their headers, because each adds seconds to the build.
perf_timed = static_library('perf_timed',
  perf_common_timed_sources, perf_write_timed_sources, perf_mesh_timed_sources,
  dependencies: [common, json],
)

# Options, set-up and reports are slow to compile, and no measurement waits for them.
perf_untimed = static_library('perf_untimed',
  perf_common_sources, perf_write_sources, perf_mesh_sources,
  dependencies: [common, cli11, json],
  override_options: lightly_optimised,
)

perf = declare_dependency(link_with: [perf_untimed, perf_timed], dependencies: common)
