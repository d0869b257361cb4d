# What the system loads: the provider plug-in, the preload, and the stand-in for libibverbs.
may_use = ['lib/api/verbs']

subdir('preload')

plugin_sources = files('plugin.c')
