# mrc help, and the layout of every subcommand's --help.
may_use = ['apps/mrc/shared', 'lib/base']

mrc_help_sources = []
cli_flag_sources += files('help.cpp', 'plain_formatter.cpp')
