driver_headers = include_directories('.')

subdir('packet')
subdir('dpdk')
subdir('verbs')
