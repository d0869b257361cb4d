// A mapping of a sealed memfd, which one process makes and passes to another over a socket. Unlike
// the default device's segments, it works between users, and reaches nobody else.
#pragma once

#include <memory>
#include <span>

#include "base/unique_fd.hpp"
#include "ports/ring/layout.hpp"

namespace mrc::sharing {

class SharedMemory {
 public:
  enum class Peer : uint8_t { kReads, kWrites };

  // Makes zeroed memory, of which a page is used only once it is written. Nobody can resize it.
  static SharedMemory create(size_t bytes, Peer peer);
  // Maps what another process has made. Throws unless the memory has from `least` to `most` bytes,
  // and can never be taken away, which would end this process with SIGBUS.
  static SharedMemory map(const UniqueFd& file, Peer access, size_t least, size_t most);

  SharedMemory() = default;
  // Only the memory's maker has the descriptor.
  const UniqueFd& file() const { return file_; }
  UniqueFd take_file() { return std::exchange(file_, {}); }

  template <typename Header>
  Header& header() const {
    return *reinterpret_cast<Header*>(start_.get());
  }
  // Returns the frame buffers that fill the memory behind its header.
  template <typename Header>
  std::span<ring::Buffer> buffers() const {
    return {reinterpret_cast<ring::Buffer*>(&header<Header>() + 1),
            (start_.get_deleter().bytes - sizeof(Header)) / sizeof(ring::Buffer)};
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* start) const;
  };

  SharedMemory(const UniqueFd& file, size_t bytes, int protection);

  UniqueFd file_;
  std::unique_ptr<void, Unmap> start_{nullptr, Unmap{0}};
};

}  // namespace mrc::sharing
