# mrc decode: prints the frames of a capture.
may_use = ['apps/mrc/shared', 'lib/base', 'lib/wire']

# The fuzzer links these without the flags.
decoder_sources = files(
  'decode.cpp',
  'describe_json.cpp',
  'describe_text.cpp',
)

mrc_decode_sources = decoder_sources
cli_flag_sources += files('flags.cpp')
