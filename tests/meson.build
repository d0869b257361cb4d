catch2 = dependency('catch2', include_type: 'system')

runner = declare_dependency(
  link_with: static_library('test_main', 'support/main.cpp',
    dependencies: [base, catch2], override_options: unoptimised),
  include_directories: include_directories('.'),
  dependencies: [base, catch2],
)

# These run for millions of packets, so they are optimised. The other tests are not, because
# optimising Catch2's macros takes longer than running them.
property_tests = static_library('property_tests',
  'property/hostile_link.cpp', 'property/hostile_link_test.cpp', 'property/mixed_verbs_test.cpp',
  'property/observer.cpp', 'property/rc_model.cpp',
  'support/allocations.cpp', 'support/connection.cpp', 'support/stream.cpp', 'support/testbed.cpp',
  dependencies: [runner, core],
  override_options: lightly_optimised,
)

unit_tests = executable('unit_tests',
  'unit/apps/mesh_test.cpp',
  'unit/apps/perf_test.cpp',
  'unit/apps/rate_meter_test.cpp',
  'unit/base/units_test.cpp',
  'unit/config/config_test.cpp',
  'unit/congestion/nscc_test.cpp',
  'unit/congestion/pacer_test.cpp',
  'unit/control/model/json_test.cpp',
  'unit/engine/cq_sweep_test.cpp',
  'unit/engine/engine_test.cpp',
  'unit/engine/exchange_test.cpp',
  'unit/engine/scheduler_test.cpp',
  'unit/engine/timer_heap_test.cpp',
  'unit/engine/receive_run_test.cpp',
  'unit/fabric/forwarding_test.cpp',
  'unit/host/checks_test.cpp',
  'unit/mapper/diagnosis_test.cpp',
  'unit/node/many_peers_test.cpp',
  'unit/node/node_agent_test.cpp',
  'unit/path/ev_set_test.cpp',
  'unit/ports/fault_port_test.cpp',
  'unit/ports/ring_test.cpp',
  'unit/queues/completion_queue_test.cpp',
  'unit/queues/deferred_work_test.cpp',
  'unit/queues/id_table_test.cpp',
  'unit/queues/placement_test.cpp',
  'unit/queues/shared_receives_test.cpp',
  'unit/runtime/runner/linger_test.cpp',
  'unit/runtime/runner/load_gauge_test.cpp',
  'unit/runtime/runner/post_streaks_test.cpp',
  'unit/runtime/runner/quick_clock_test.cpp',
  'unit/runtime/runner/quick_return_test.cpp',
  'unit/runtime/runner/runner_test.cpp',
  'unit/serve/forwarder_test.cpp',
  'unit/transport/congestion_test.cpp',
  'unit/transport/datagram/datagram_test.cpp',
  'unit/transport/sender/ack_wait_test.cpp',
  'unit/transport/sender/path_control_test.cpp',
  'unit/transport/sender/plane_control_test.cpp',
  'unit/transport/sender/recovery_test.cpp',
  'unit/transport/sender/send_run_test.cpp',
  'unit/transport/responder/read_test.cpp',
  'unit/transport/responder/responder_test.cpp',
  'unit/transport/responder/send_test.cpp',
  'unit/transport/responder/waiting_test.cpp',
  'unit/transport/transfer_test.cpp',
  'unit/wire/header_predictor_test.cpp',
  'unit/wire/neighbour_test.cpp',
  'unit/wire/vectors_test.cpp',
  'unit/wire/wire_test.cpp',
  link_whole: property_tests,
  dependencies: [runner, sim, serve, perf, mrc],
  override_options: unoptimised,
)

api_tests = executable('api_tests',
  'api/concurrency_test.cpp',
  'api/ctl_device_test.cpp',
  'api/ctl_profiles_test.cpp',
  'api/extended_verbs_test.cpp',
  'api/fixture.cpp',
  'api/loop.cpp',
  'api/mrc_test.cpp',
  'api/out_of_memory_test.cpp',
  'api/srq_and_ud_test.cpp',
  'api/verbs_test.cpp',
  'support/allocations.cpp',
  # Clang objects to libibverbs' own ibv_reg_mr macro where it stands inside a CHECK.
  cpp_args: '-Wno-deprecated-enum-enum-conversion',
  dependencies: [runner, mrc],
  override_options: unoptimised,
)

# It is linked with the preload, because a sanitizer's runtime would not allow LD_PRELOAD.
executable('cm_tests', 'cm/connection_test.cpp', 'cm/fixture.cpp', 'cm/strangers_test.cpp',
  link_with: preload,
  link_depends: libmrc,
  dependencies: [runner, ibverbs, dependency('librdmacm', include_type: 'system')],
  override_options: unoptimised,
)

executable('failing_start', 'start/main.cpp', 'start/system_calls.cpp', 'support/allocations.cpp',
  include_directories: include_directories('.'),
  dependencies: [base, mrc, dl],
  export_dynamic: true,
  override_options: lightly_optimised,
)

shared_module('no_ipv6', 'e2e/no_ipv6.c')

shared_module('fake_nic', 'fake_nic/ethdev.cpp', 'fake_nic/fake_port.cpp',
  include_directories: include_directories('.'),
  cpp_args: '-fvisibility=default',
  dependencies: [base, dpdk, dl],
  override_options: lightly_optimised,
)

executable('watcher', 'e2e/watcher.cpp',
  include_directories: lib_headers,
  dependencies: [fmt, ibverbs],
  override_options: lightly_optimised,
)

executable('edge_cases', 'edge_cases/cases.cpp', 'edge_cases/pair.cpp',
  include_directories: [lib_headers, include_directories('.')],
  dependencies: [fmt, ibverbs],
  override_options: unoptimised,
)

executable('controller', 'e2e/controller.c', dependencies: mrc)

executable('puppet', 'e2e/puppet.c', dependencies: mrc)

executable('lifecycle', 'lifecycle/main.c', 'lifecycle/endpoint.c',
  c_args: '-D_GNU_SOURCE', dependencies: [mrc, threads, dl])
shared_module('late_destructor', 'lifecycle/late_destructor.c')

executable('soak', 'soak/lane.cpp', 'soak/main.cpp',
  include_directories: include_directories('.'),
  dependencies: [base, mrc],
  build_by_default: false,
)

libfuzzer = get_option('libfuzzer') ? ['-DMRC_LIBFUZZER', '-fsanitize=fuzzer'] : []
executable('fuzz',
  'fuzz/captures.cpp',
  'fuzz/files.cpp',
  'fuzz/frames.cpp',
  'fuzz/main.cpp',
  'fuzz/qp.cpp',
  'fuzz/rdma_cm.cpp',
  'fuzz/served_client.cpp',
  'fuzz/sockets.cpp',
  'support/allocations.cpp',
  'support/connection.cpp',
  'support/testbed.cpp',
  cm_message_sources,
  decoder_sources,
  include_directories: include_directories('.'),
  cpp_args: libfuzzer,
  link_args: libfuzzer,
  dependencies: [sim, serve, perf, mrc, pcap, zlib],
  build_by_default: false,
)

executable('own_eal', 'e2e/own_eal.cpp', dependencies: [mrc, dpdk], override_options: lightly_optimised)

test('unit', unit_tests, timeout: 600)
test('api', api_tests, depends: dpdk_driver, timeout: 600)
