# From the counts of loop probes to the links and switches at fault.
may_use = ['lib/base', 'lib/path', 'lib/node', 'lib/config', 'lib/control/model']

mapper_sources = files(
  'cover.cpp',
  'diagnosis.cpp',
  'loss_fit.cpp',
)
# A process that probes needs only this one.
survey_sources = files('survey.cpp')
