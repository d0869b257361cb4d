# mrc-probe-ports, which libmrc runs to learn the ports' MTUs.
may_use = []

probe_ports_sources = files('main.cpp')
