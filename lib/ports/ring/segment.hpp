// A mapping of one end's shared memory (see layout.hpp).
//
// A segment is System V shared memory that is marked for removal as soon as it is made. Linux lets
// other processes attach it until its last user has gone, however that user ends. Unlike a file in
// /dev/shm, it needs no descriptor and no clean-up, cannot be truncated under a reader, and does
// not count against a container's small /dev/shm.
#pragma once

#include <memory>
#include <span>

#include "ports/ring/layout.hpp"

namespace mrc::ring {

class Segment {
 public:
  // Makes this process's segment. `nonce` is a random number for the token.
  static Segment create(size_t buffers, uint32_t nonce);
  // Maps another end's segment for reading. If that fails, the result is empty and errno is set,
  // to EINVAL if `token` names no segment of this user's.
  static Segment attach(Token token) noexcept;

  Segment() = default;
  explicit operator bool() const { return header_ != nullptr; }

  Token token() const { return token_; }
  SegmentHeader& header() const { return *header_; }
  std::span<Buffer> buffers() const { return buffers_; }

 private:
  struct Detach {
    void operator()(SegmentHeader* header) const;
  };

  Segment(Token token, void* start, size_t bytes);

  std::unique_ptr<SegmentHeader, Detach> header_;
  Token token_ = Token::kNone;
  std::span<Buffer> buffers_;
};

}  // namespace mrc::ring
