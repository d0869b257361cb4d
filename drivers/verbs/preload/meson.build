# What `mrc run` preloads into a program. It needs only the C library, and loads libmrc on first use.
may_use = ['lib/config']

preload_sources = files(
  'channels.c',
  'files.c',
  'library.c',
  'unused.c',
  'verbs.c',
)
