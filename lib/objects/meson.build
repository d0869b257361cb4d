# Contexts, PDs, MRs, CQs, QPs, SRQs and address handles as programs see them.
may_use = [
  'lib/base', 'lib/runtime', 'lib/control/model', 'lib/control/server', 'lib/control/client',
]

objects_sources = files(
  'ah.cpp',
  'boundary.cpp',
  'context.cpp',
  'cq.cpp',
  'cq_reader.cpp',
  'ev_event_queue.cpp',
  'event_descriptor.cpp',
  'memory.cpp',
  'opcode_names.cpp',
  'qp.cpp',
  'send_batch.cpp',
  'srq.cpp',
)
