#include "ports/capture_port.hpp"

#include <stdio_ext.h>

#include <cstring>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"

namespace mrc::engine {
namespace {

struct FileHeader {
  uint32_t magic = 0xA1B23C4D;
  uint16_t major = 2;
  uint16_t minor = 4;
  uint64_t reserved = 0;
  uint32_t snap_length = 65535;
  // Link type 1 is Ethernet.
  uint32_t link_type = 1;
};

struct RecordHeader {
  uint32_t seconds;
  uint32_t nanoseconds;
  uint32_t captured_length;
  uint32_t length;
};

}  // namespace

// With the mode "c", writing is no cancellation point for a thread that posts or polls.
CaptureFile::CaptureFile(std::string path, Duration wall_offset)
    : path_(std::move(path)),
      wall_offset_(wall_offset),
      file_(fopen(path_.c_str(), "wbec"), fclose) {
  if (!file_) throw Error(EINVAL, "cannot write the capture file {}: {}", path_, errno_text());
  const FileHeader header;
  write(&header, sizeof header);
}

void CaptureFile::write(const void* data, size_t size) {
  if (file_ && error_ == 0 && fwrite(data, size, 1, file_.get()) != 1) error_ = errno;
}

void CaptureFile::record(std::span<const wire::Frame> frames, Instant now) {
  if (frames.empty()) return;
  const std::lock_guard held(recording_);
  const Duration time = now.time_since_epoch() + wall_offset_;
  for (const wire::Frame& frame : frames) {
    const RecordHeader header{static_cast<uint32_t>(time / 1s),
                              static_cast<uint32_t>((time % 1s).count()), frame.size, frame.size};
    write(&header, sizeof header);
    write(frame.data, frame.size);
  }
}

void CaptureFile::flush() {
  std::unique_lock held(recording_);
  if (!file_) return;
  if (error_ == 0 && fflush(file_.get()) != 0) error_ = errno;
  if (error_ == 0) return;
  file_.reset();
  held.unlock();
  log::warn(fmt::format("the capture file {} ends early, because a write failed: {}", path_,
                        errno_text(error_)));
}

void CaptureFile::abandon() {
  if (file_) __fpurge(file_.get());
  file_.reset();
}

size_t CapturePort::receive(std::span<wire::Frame> frames, Instant now) {
  const size_t count = inner_.receive(frames, now);
  file_.record(frames.first(count), now);
  return count;
}

size_t CapturePort::transmit(std::span<wire::Frame> frames, Instant now) {
  size_t taken = 0;
  for (; taken < frames.size(); ++taken) {
    const wire::Frame copy{copy_.data(), nullptr, frames[taken].size};
    std::memcpy(copy.data, frames[taken].data, copy.size);
    if (inner_.transmit(frames.subspan(taken, 1), now) == 0) break;
    file_.record({&copy, 1}, now);
  }
  return taken;
}

}  // namespace mrc::engine
