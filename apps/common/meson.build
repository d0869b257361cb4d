# What all the tools share: stop signals, and the escaping of untrusted text.
may_use = ['lib/base']

tool_common_sources = files('stop_signal.cpp')
