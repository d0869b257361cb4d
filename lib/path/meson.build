# Entropy values (EVs), the choice among them, and the health of EVs and planes.
may_use = ['lib/base', 'lib/wire', 'lib/topology']

path_sources = files(
  'ev_name.cpp',
  'ev_profile.cpp',
  'ev_set.cpp',
  'plane_health.cpp',
  'plane_symptom.cpp',
  'routing.cpp',
)
