project('mrc', 'c', 'cpp',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=0.61',
  default_options: [
    'cpp_std=c++20', 'c_std=gnu11', 'buildtype=release', 'warning_level=2',
    # Most of the compiler's time goes into library headers, which joined sources read only once.
    'unity=on', 'unity_size=100',
  ],
)

add_project_arguments(
  '-DMRC_VERSION="@0@"'.format(meson.project_version()),
  # Headers are read in place, as structures laid over a frame's bytes.
  '-fno-strict-aliasing',
  '-fvisibility=hidden',
  '-fvisibility-inlines-hidden',
  '-Wshadow',
  # Designated initializers name only the fields that differ.
  '-Wno-missing-field-initializers',
  '-Wnon-virtual-dtor',
  language: 'cpp',
)

cxx = meson.get_compiler('cpp')
if cxx.get_id() == 'gcc' and cxx.version().version_compare('<13')
  # False alarms inside std::string and fmt at -O3.
  add_project_arguments('-Wno-restrict', '-Wno-stringop-overflow', language: 'cpp')
endif

# For code that is slow to compile, and that no packet passes through.
is_optimised = get_option('optimization') not in ['0', 'g']
lightly_optimised = is_optimised ? ['optimization=1'] : []
unoptimised = ['optimization=0']

threads = dependency('threads')
dl = cxx.find_library('dl', required: false)
fmt = dependency('fmt', include_type: 'system')
spdlog = dependency('spdlog', include_type: 'system')
isal = dependency('libisal', include_type: 'system')
sodium = dependency('libsodium', include_type: 'system')
toml = dependency('tomlplusplus', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
cli11 = dependency('CLI11', include_type: 'system')
pcap = dependency('libpcap', include_type: 'system')
zlib = declare_dependency(
  dependencies: dependency('zlib', include_type: 'system'), compile_args: '-DZLIB_CONST')
ibverbs = dependency('libibverbs', include_type: 'system')
dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')

public_headers = include_directories('include')
install_headers('include/mrc.h', 'include/mrc_api_ver.h', 'include/mrc_ctl.h',
  'include/mrc_ctl_api_ver.h', 'include/mrc_ext.h', subdir: 'mrc')

install_man('docs/man/mrc.1', 'docs/man/mrc_write_bw.1', 'docs/man/mrc_write_lat.1',
  'docs/man/mrc_mesh_bw.1', 'docs/man/mrc.7')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/mrc', strip_directory: true,
  exclude_directories: 'man')

install_subdir('config', install_dir: get_option('datadir') / 'mrc', strip_directory: true)

configure_file(input: 'apps/mrc/serve/mrc-serve.service.in', output: 'mrc-serve.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')

install_data('wireshark/mrc.lua', install_dir: get_option('libdir') / 'wireshark/plugins')

subdir('lib')
subdir('drivers')
subdir('apps')

# What users run lands at the top of the build directory. libmrc finds the driver beside itself.
dpdk_driver = shared_module('mrc-dpdk', dpdk_sources, dpdk_libc_sources, packet_sources,
  include_directories: driver_headers,
  dependencies: [
    base, dl, dpdk, cxx.find_library('rte_bus_vdev', dirs: dpdk.get_variable('libdir')),
  ],
  # It is loaded with none of libmrc's symbols in sight.
  link_args: get_option('b_lundef') ? '-Wl,--no-undefined' : [],
  install: true,
)

system_libibverbs = ibverbs.get_variable('libdir') / 'libibverbs.so.1'
verbs_arguments = ['-DMRC_SYSTEM_LIBIBVERBS="@0@"'.format(system_libibverbs)]
if cxx.has_member('struct ibv_qp_ex', 'wr_flush', prefix: '#include <infiniband/verbs.h>',
    dependencies: ibverbs)
  verbs_arguments += '-DMRC_VERBS_HAVE_FLUSH'
endif

libmrc = shared_library('mrc', objects_sources, mrc_api_sources, cm_sources, verbs_api_sources,
  cpp_args: verbs_arguments,
  dependencies: [control, ibverbs],
  link_args: [
    '-Wl,--version-script=' + verbs_map,
    '-Wl,-z,nodelete',
    # Our own ibv_* names mean our functions, also where libibverbs was loaded first.
    '-Wl,-Bsymbolic-functions',
  ],
  link_depends: verbs_map,
  version: meson.project_version(),
  soversion: '0',
  install: true,
)

preload = shared_library('mrc-preload', preload_sources,
  include_directories: lib_headers,
  c_args: [
    '-D_GNU_SOURCE', '-fvisibility=hidden',
    # These two would rename the functions that the preload defines.
    '-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE',
    # Programs pass null paths, whatever the C library's declarations promise.
    '-fno-delete-null-pointer-checks',
    # TSan's runtime calls the preload's dlvsym before it is ready for instrumented code.
    '-fno-sanitize=thread',
  ],
  dependencies: [dl, ibverbs.partial_dependency(compile_args: true, includes: true)],
  link_args: ['-Wl,--version-script=' + verbs_map, '-Wl,-z,nodelete'],
  link_depends: verbs_map,
  # Its dlvsym needs a tail call.
  override_options: ['optimization=2'],
  install: true,
)
subdir('drivers/verbs/standin')

# A provider plug-in is built for one private ABI of libibverbs, whose number is in the plug-in's
# name. We know the layouts of 34 (rdma-core 34 to 56) and 57 (57 and 58). With any other there is
# no plug-in, because libibverbs would warn in every program that it cannot load ours.
provider = []
provider_file = ''
foreach abi : ['34', '57']
  if not cxx.has_function('verbs_register_driver_' + abi, dependencies: ibverbs)
    continue
  endif
  provider_directory = get_option('libdir') / 'libibverbs'
  provider_file = 'libmrc-rdmav@0@.so'.format(abi)
  provider = shared_module('mrc-rdmav' + abi, plugin_sources,
    c_args: '-DMRC_REGISTER_DRIVER=verbs_register_driver_' + abi,
    include_directories: lib_headers,
    dependencies: [ibverbs, dl],
    build_rpath: '$ORIGIN',
    install: true,
    install_dir: provider_directory,
    install_rpath: '$ORIGIN/..',
  )
  configure_file(input: 'drivers/verbs/mrc.driver.in', output: 'mrc.driver',
    configuration: {'PLUGIN': get_option('prefix') / provider_directory / 'libmrc'},
    install_dir: get_option('sysconfdir') / 'libibverbs.d',
  )
endforeach
# The name under which OCP's example programs look for it.
install_symlink('lib_mrc.so', pointing_to: 'libmrc.so', install_dir: get_option('libdir'))
mrc = declare_dependency(link_with: libmrc, include_directories: public_headers, dependencies: ibverbs)

import('pkgconfig').generate(
  name: 'mrc',
  description: 'A software NIC for MRC, the Multipath Reliable Connection transport',
  subdirs: 'mrc',
  libraries: ['-L${libdir}', '-lmrc'],
  requires: 'libibverbs',
)

# From bin/ to the library directory, so that an installation works wherever it is put.
libdir_from_bindir = '..' / get_option('libdir')
installed_rpath = '$ORIGIN' / libdir_from_bindir
tools = [
  # libmrc runs this one, and finds it beside itself.
  executable('mrc-probe-ports', probe_ports_sources,
    dependencies: mrc, install: true, install_dir: get_option('libdir'), install_rpath: '$ORIGIN'),
  executable('mrc_write_bw', write_bw_main,
    dependencies: [mrc, perf], install: true, install_rpath: installed_rpath),
  executable('mrc_write_lat', write_lat_main,
    dependencies: [mrc, perf], install: true, install_rpath: installed_rpath),
  executable('mrc_mesh_bw', mesh_bw_main,
    dependencies: [mrc, perf], install: true, install_rpath: installed_rpath),
  executable('mrc', cli_sources,
    cpp_args: [
      '-DMRC_LIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
      '-DMRC_PROVIDER_FILE="@0@"'.format(provider_file),
    ],
    override_options: lightly_optimised,
    link_whole: cli_flags,
    dependencies: [mrc, sim, serve, common, pcap, zlib],
    install: true, install_rpath: installed_rpath),
]
alias_target('tools', tools, dpdk_driver, preload, standin, provider)

if get_option('tests')
  subdir('tests')
  benchmarks = []
  foreach name, needs : {
    'bare_memif': [base, dpdk], 'bare_ring': [base], 'beside_nic': [core], 'core_distance': [threads],
    'crowd': [mrc, perf], 'forwarding': [serve],
    'hand_over': [core], 'idle': [mrc, perf], 'packet_cost': [sim],
  }
    benchmarks += executable(name, 'bench' / name + '.cpp', dependencies: needs,
      include_directories: include_directories('tests'), build_by_default: false)
  endforeach
  alias_target('benchmarks', benchmarks)
endif
