# The controller's end of the control socket.
may_use = ['lib/base', 'lib/control/model']

control_client_sources = files(
  'controller.cpp',
)
