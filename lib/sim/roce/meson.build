# A model of RoCEv2 with ECMP, go-back-N, DCQCN and PFC, against which MRC is compared.
may_use = ['lib/base', 'lib/wire', 'lib/fabric', 'lib/sim']

roce_sources = files(
  'model.cpp',
  'routes.cpp',
  'switches.cpp',
)
