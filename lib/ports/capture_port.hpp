#pragma once

#include <array>
#include <cstdio>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "engine/port.hpp"

namespace mrc::engine {

// A pcap file with nanosecond timestamps.
class CaptureFile {
 public:
  // `wall_offset` turns an Instant into the time of day.
  CaptureFile(std::string path, Duration wall_offset);

  void record(std::span<const wire::Frame> frames, Instant now);
  // Also reports, once, that the file could not be written.
  void flush();
  // In a forked child, whose exit would write what is buffered a second time.
  void abandon();

 private:
  void write(const void* data, size_t size);

  std::mutex recording_;  // engines share the file
  std::string path_;
  Duration wall_offset_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  int error_ = 0;
};

// Records what a port takes and gives.
class CapturePort final : public Port {
 public:
  CapturePort(Port& inner, CaptureFile& file) : Port(inner.link()), inner_(inner), file_(file) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  Instant deadline() const override { return inner_.deadline(); }
  uint8_t backlog() override { return inner_.backlog(); }

 private:
  Port& inner_;
  CaptureFile& file_;
  std::array<uint8_t, wire::kFrameCapacity> copy_{};
};

}  // namespace mrc::engine
