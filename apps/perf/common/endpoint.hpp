// One end of a perf test: the opened device, one CQ and the QPs. It uses only libmrc's public API,
// as any application would. A plane is one of the fabric's independent networks; the device has a
// port on each plane, and every QP sprays its packets over all of them.
#pragma once

#include <mrc_ext.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "perf/common/counters.hpp"
#include "perf/common/options.hpp"
#include "wire/address.hpp"

namespace mrc::perf {

class Endpoint {
 public:
  // Each send queue and receive queue has this many slots beyond the depth that the user asked for.
  // The tools use them for their own flow control.
  static constexpr uint32_t kSpareSlots = 32;

  // What one end must know of the other in order to connect its QPs.
  struct Remote {
    wire::IpAddress address;
    std::vector<uint32_t> qpns;
    // Every QP of that end starts to send at this PSN.
    uint32_t first_psn;
  };

  // Opens the device, and creates `qps` QPs and then `idle_qps` more, in the INIT state with their
  // receive queues full. `options` must outlive the Endpoint. The constructor and the other
  // functions throw an Error if a call of libmrc fails.
  explicit Endpoint(const Options& options);

  const std::string& device_name() const { return device_name_; }
  const mrc_ext_device_info& info() const { return info_; }
  std::vector<mrc_ext_plane_info> planes() const;
  Counters counters() const;
  // Returns the few counters that a rate needs. Timed loops may call this, but not counters().
  mrc_ext_traffic traffic() const;
  ibv_pd* pd() const { return pd_.get(); }
  // Returns the path MTU of --mtu, or else the largest path MTU that the ports allow.
  uint32_t largest_mtu() const { return largest_mtu_; }
  // Describes this end, for the peer to pass to its connect().
  const Remote& identity() const { return identity_; }

  // Destroys the QPs, which cancels their writes and drops their completions.
  void destroy_qps();
  // Creates the QPs as the constructor does. They have new numbers, so identity() changes.
  void create_qps();
  // Brings this end's QPs to RTS. The QP with index `first` + i is connected to `remote.qpns[i]`.
  // `mtu` is the path MTU in bytes.
  void connect(const Remote& remote, uint32_t mtu, size_t first = 0);
  // Waits some seconds for every plane's link, and returns the names of the ports whose links are
  // still down. Throws if all are down. Calls `meanwhile` repeatedly during the wait, so that the
  // caller can keep its TCP connection alive.
  std::vector<std::string> await_planes(const std::function<void()>& meanwhile) const;
  // Waits up to a second until each plane with a link has resolved its next hop to the peer.
  // Running out of time is not an error. `meanwhile` is as for await_planes().
  void await_next_hops(const wire::IpAddress& peer, const std::function<void()>& meanwhile) const;
  // Sends the probes back to back, and fills in their round trips. The call returns when all are
  // answered or `timeout` has passed.
  void probe(std::span<mrc_ext_probe> burst, Duration timeout) const;
  // Sends or receives frames with no transport protocol (--raw) for `time`, each with `payload`
  // bytes of `buffer`. Returns the payload bytes that moved. This function and the next need the
  // first QP to be connected, because they use its headers.
  uint64_t run_bare_link(bool send, std::span<uint8_t> buffer, uint32_t payload, Duration time);
  // Sends `message` back and forth with no transport protocol (--raw), for up to `time`. Stores the
  // round trips' times in `round_trips`, in nanoseconds, and returns their number. If `round_trips`
  // is empty, this end times nothing and echoes the peer's frames.
  size_t bounce_bare_link(std::span<uint8_t> message, Duration time,
                          std::span<uint32_t> round_trips);

  // Posts the list of requests that starts with `first`. Here and below, `qp` is a QP's index.
  void post(size_t qp, ibv_send_wr& first);
  // Posts a receive for one immediate. The completion's wr_id is the QP's index.
  void post_receive(size_t qp);
  // Returns the payload that the QP has accepted, including that of unfinished messages.
  uint64_t bytes_received(size_t qp) const;
  // Moves the QP to the error state, in which it sends no more and flushes its writes.
  void abandon(size_t qp);
  // Returns completions, including failed ones. The span stays valid until the next call. With
  // --events, the call may sleep for up to `may_sleep` if the CQ is empty.
  std::span<const ibv_wc> poll(Duration may_sleep = 0ns);

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, int (*)(T*)>;

  void open_device();
  void create_cq();
  std::span<const ibv_wc> poll_once();
  void await_event(Duration at_most);

  const Options& options_;
  std::string device_name_;
  mrc_ext_device_info info_{};
  uint32_t largest_mtu_ = 0;
  Remote identity_{};
  bool armed_ = false;
  std::vector<ibv_wc> completions_;
  Owned<ibv_context> verbs_{nullptr, ibv_close_device};
  Owned<ibv_pd> pd_{nullptr, ibv_dealloc_pd};
  Owned<mrc_context> context_{nullptr, mrc_destroy_context};
  Owned<mrc_comp_channel> channel_{nullptr, mrc_destroy_comp_channel};
  Owned<mrc_cq> cq_{nullptr, mrc_destroy_cq};
  std::vector<Owned<mrc_qp>> qps_;
};

}  // namespace mrc::perf
