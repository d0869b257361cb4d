# Each folder's meson.build lists its sources, and in `may_use` the folders whose headers it may
# include, which scripts/check-layers enforces. This file groups the folders into libraries.
foreach folder : [
  'base', 'wire/crc', 'wire', 'topology', 'path', 'congestion', 'queues', 'link', 'transport',
  'node', 'engine', 'config', 'host', 'ports', 'ports/ring', 'ports/shared',
  'runtime/runner', 'runtime', 'control/model', 'mapper', 'control/server', 'control/client',
  'objects', 'api/mrc', 'api/cm', 'api/verbs', 'fabric', 'sim', 'sim/roce', 'serve',
]
  subdir(folder)
endforeach

lib_headers = [include_directories('.'), public_headers]

# The tools and the driver share this with the library.
base = declare_dependency(
  link_with: static_library('base', base_sources, address_sources,
    include_directories: lib_headers,
    dependencies: [fmt, spdlog, isal],
    override_options: lightly_optimised,
  ),
  include_directories: lib_headers,
  dependencies: [fmt, isal, sodium, threads],
)

# All that a packet passes through is compiled as one source, so that calls between its layers are
# inlined, without the long links of LTO.
data_path = static_library('data_path',
  congestion_sources, engine_sources, path_sources, queues_sources, link_sources, node_sources,
  transport_sources, sender_sources, receiver_sources, requester_sources, responder_sources,
  datagram_sources, wire_sources, crc_sources, bare_link_sources,
  dependencies: base,
  # Its loops run once or twice; vectorising them only adds a prologue. Vectors of neighbouring
  # fields go through the stack, where their loads stall.
  cpp_args: '-fno-tree-slp-vectorize',
  override_options: ['unity=on', 'unity_size=100'] + (is_optimised ? ['optimization=2'] : []),
)

set_up = static_library('set_up', topology_sources, config_sources, host_sources,
  link_with: data_path,
  dependencies: [base, toml],
  override_options: lightly_optimised,
)

core = declare_dependency(
  link_with: static_library('core',
    doorbell_sources, ports_sources, ring_sources, shared_ports_sources, runner_sources,
    runtime_sources,
    link_with: [data_path, set_up],
    dependencies: [base, dl],
  ),
  dependencies: [base, dl],
)

control = declare_dependency(
  link_with: static_library('control',
    control_model_sources, survey_sources, control_server_sources, control_client_sources,
    dependencies: [core, json],
    override_options: ['unity=on', 'unity_size=100'] + lightly_optimised,
  ),
  dependencies: [core, json],
)

sim = declare_dependency(
  link_with: static_library('sim', fabric_sources, mapper_sources, sim_sources, roce_sources,
    dependencies: [control, toml],
  ),
  dependencies: [control, toml],
)

serve = declare_dependency(
  link_with: static_library('serve', serve_sources,
    dependencies: control,
    override_options: is_optimised ? ['optimization=2'] : [],
  ),
  dependencies: control,
)
