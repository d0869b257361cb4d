# mrc decode: prints the frames of a capture.
may_use = ['apps/common', 'apps/mrc/decode/capture', 'apps/mrc/shared', 'lib/base', 'lib/wire']

subdir('capture')

# The fuzzer links these without the flags.
decoder_sources = capture_reader_sources + files(
  'decode.cpp',
  'describe_json.cpp',
  'describe_text.cpp',
  'dissect.cpp',
  'network_dissector.cpp',
  'transport_dissector.cpp',
)

mrc_decode_sources = decoder_sources
cli_flag_sources += files('flags.cpp')
