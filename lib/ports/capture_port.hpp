// Packet capture: a wrapper around any Port, which writes the frames that the port sends and
// receives to a pcap file. All ports of a device share one file.
//
// Capture slows the data path, because outgoing frames are copied and are passed to the inner port
// one at a time.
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
  // Creates the file, or throws an Error. Adding `wall_offset` to an Instant gives the time of day.
  CaptureFile(std::string path, Duration wall_offset);

  void record(std::span<const wire::Frame> frames, Instant now);
  // Writes out the buffered records. If any write has failed, logs one warning and closes the file.
  void flush();
  // Discards the buffered records, and closes the file. A forked child calls this, because its exit
  // would otherwise write the parent's records a second time.
  void abandon();

 private:
  void write(const void* data, size_t size);

  // The engines share the file, so record() and flush() take this lock.
  std::mutex recording_;
  std::string path_;
  Duration wall_offset_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  // This is the errno of the first write that failed. Nothing is written after that failure.
  int error_ = 0;
};

class CapturePort final : public Port {
 public:
  CapturePort(Port& inner, CaptureFile& file) : Port(inner.link()), inner_(inner), file_(file) {}

  size_t receive(std::span<wire::Frame> frames, Instant now) override;
  size_t transmit(std::span<wire::Frame> frames, Instant now) override;
  void flush() override { inner_.flush(); }
  Instant deadline() const override { return inner_.deadline(); }
  uint8_t backlog() override { return inner_.backlog(); }

 private:
  Port& inner_;
  CaptureFile& file_;
  // A frame is recorded only once the inner port has accepted it, and the buffer then belongs to
  // that port. Each outgoing frame is therefore first copied here.
  std::array<uint8_t, wire::kFrameCapacity> copy_{};
};

}  // namespace mrc::engine
