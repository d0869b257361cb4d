#include "mrc/decode/decode.hpp"

#include <cstdio>

#include "common/printable.hpp"
#include "mrc/decode/capture/capture_error.hpp"
#include "mrc/decode/capture/open_capture.hpp"
#include "mrc/decode/describe.hpp"
#include "mrc/decode/dissect.hpp"

namespace mrc::cli {
namespace {

void check_decoder_output(int status) {
  if (status == EOF) throw Error(EIO, "cannot write the output: {}", errno_text());
}

void flush_decoder_output() { check_decoder_output(std::fflush(stdout)); }

// Gives each frame its time since the first frame. A frame with no time gets that of the one
// before.
class CaptureClock {
 public:
  std::string seconds_at(const CapturedFrame& frame) {
    constexpr CaptureTime kSecond = 1'000'000'000;
    if (frame.time) {
      if (!first_) first_ = frame.time;
      elapsed_ = *frame.time - *first_;
    }
    // Time runs backwards where captures were joined end to end.
    const CaptureTime size = elapsed_ < 0 ? -elapsed_ : elapsed_;
    return fmt::format("{}{}.{:09}", elapsed_ < 0 ? "-" : "", size / kSecond, size % kSecond);
  }

 private:
  std::optional<CaptureTime> first_;
  CaptureTime elapsed_ = 0;
};

Error unknown_link_type(const std::string& name, int link_type) {
  return {EINVAL,
          "{} has the link type {}, which cannot be decoded; capture on an Ethernet, loopback or "
          "IP interface, or on 'any'",
          name, link_type_name(link_type)};
}

void print_frames(CaptureReader& capture, const std::string& name, const DecodeOptions& options) {
  CaptureClock clock;
  std::optional<int> unknown_type;
  bool has_known_type = false;
  uint64_t number = 1;
  try {
    for (; const auto captured = capture.next(); ++number) {
      const DecodedFrame frame = dissect(*captured, options.dialect);
      if (frame.verdict == Verdict::kUnknownLinkType) {
        unknown_type = captured->link_type;
      } else {
        has_known_type = true;
      }
      const std::string line =
          options.json
              ? describe_as_json(frame)
              : fmt::format("{} {} {}", number, clock.seconds_at(*captured), describe(frame));
      check_decoder_output(std::puts(line.c_str()));
    }
  } catch (const CaptureError& error) {
    flush_decoder_output();
    throw Error(EIO, "{} is damaged at frame {}: {}", name, number, error.what());
  }
  flush_decoder_output();
  if (unknown_type && !has_known_type) throw unknown_link_type(name, *unknown_type);
}

}  // namespace

int decode(const DecodeOptions& options) {
  const std::string name = options.file == "-" ? "standard input" : printable(options.file);
  std::unique_ptr<CaptureReader> capture;
  try {
    // The lines so far must be out before a wait for the next frame of a live capture.
    capture = open_capture(open_stream(options.file, flush_decoder_output));
  } catch (const CaptureError& error) {
    throw Error(EINVAL, "cannot read {} as a capture: {}", name, error.what());
  }
  if (const auto type = capture->only_link_type(); type && !can_dissect(*type)) {
    throw unknown_link_type(name, *type);
  }
  print_frames(*capture, name, options);
  return 0;
}

}  // namespace mrc::cli
