# The CRC-32, alone or while data is copied, for each width of vector.
may_use = []

crc_sources = files('crc32.cpp')
