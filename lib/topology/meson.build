# Planes, and the shape of a Clos fabric with its switches' names and uSIDs.
may_use = ['lib/base', 'lib/wire']

topology_sources = files(
  'topology.cpp',
)
