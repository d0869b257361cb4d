# What the subcommands share: flag helpers, HTML and terminal output, and access to the ports.
may_use = ['apps/common', 'lib/base', 'lib/config', 'lib/control/client', 'lib/control/model']

mrc_shared_sources = files(
  'chart.cpp',
  'generated_config.cpp',
  'html.cpp',
  'other_devices.cpp',
  'port_owner.cpp',
  'quoting.cpp',
  'terminal.cpp',
)
