# What the system loads: the provider plug-in, and the stand-in for libibverbs.
may_use = ['lib/api/verbs']

plugin_sources = files('plugin.c')
