# The mrc_* calls, a thin view of the objects.
may_use = [
  'lib/base', 'lib/queues', 'lib/link', 'lib/engine', 'lib/runtime', 'lib/objects',
  'lib/control/model', 'lib/control/server', 'lib/control/client',
]

mrc_api_sources = files(
  'cq.cpp',
  'ctl_device.cpp',
  'ctl_endpoint.cpp',
  'ctl_profiles.cpp',
  'device.cpp',
  'ext.cpp',
  'ext_bare_link.cpp',
  'ext_links.cpp',
  'qp.cpp',
)
# The yardstick must be inlined as the protocol is, so it joins the data path's source.
bare_link_sources = files('bare_link.cpp')
