// The two ends of an rdma_cm connection within one process, through the stock librdmacm.
#pragma once

#include <rdma/rdma_cma.h>

#include <memory>
#include <string>

#include "base/non_movable.hpp"
#include "base/unique_fd.hpp"

namespace mrc::test {

constexpr uint16_t kPortOffset = 4971;

sockaddr_in loopback(uint16_t port);
inline sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }
bool is_readable(int fd, int milliseconds);

// A copy of an event that has been acknowledged.
struct CmEvent {
  rdma_cm_id* id;
  int status;
  rdma_conn_param parameters;
  std::string private_data;
};

struct DestroyId {
  void operator()(rdma_cm_id* id) const;
};
using CmId = std::unique_ptr<rdma_cm_id, DestroyId>;

class CmChannel : NonMovable {
 public:
  CmChannel();
  ~CmChannel() { rdma_destroy_event_channel(channel_); }

  rdma_event_channel* get() const { return channel_; }
  bool has_event() const { return is_readable(channel_->fd, 0); }
  // Waits for the next event, which must be of this type.
  CmEvent expect(rdma_cm_event_type type) const;
  CmId create() const;
  // Returns an id that listens on a free port of 127.0.0.1.
  CmId listen(int backlog = 0) const;
  // Returns an id whose route to that port is resolved.
  CmId resolve(uint16_t port) const;

 private:
  rdma_event_channel* channel_;
};

inline uint16_t port_of(const CmId& id) { return ntohs(rdma_get_src_port(id.get())); }
void add_qp(const CmId& id);
// Returns a plain TCP connection to the socket behind an RDMA port.
UniqueFd stranger_at(uint16_t port);

}  // namespace mrc::test
