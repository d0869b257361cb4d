# What the subcommands share: flag helpers, HTML and terminal output, and access to the ports.
may_use = ['lib/base', 'lib/control/client']

mrc_shared_sources = files(
  'html.cpp',
  'port_owner.cpp',
  'quoting.cpp',
  'terminal.cpp',
)
