# mrc serve: owns the device's ports, so that many processes can share them.
may_use = ['apps/common', 'apps/mrc/shared', 'lib/base', 'lib/config', 'lib/serve']

mrc_serve_sources = files('serve.cpp')
cli_flag_sources += files('flags.cpp')
