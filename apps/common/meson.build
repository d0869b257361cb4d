# What all the tools share: stop signals, checked output, and the escaping of untrusted text.
may_use = ['lib/base']

tool_common_sources = files('output.cpp', 'stop_signal.cpp')
