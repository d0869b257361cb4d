#pragma once

#include <mrc_ext.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "perf/options.hpp"
#include "wire/address.hpp"

namespace mrc::perf {

using Counters = std::map<std::string, uint64_t>;

// One end's device, CQ and QPs, through the public API alone.
class Endpoint {
 public:
  // Each queue has this many slots beyond its depth, for the tools' own messages.
  static constexpr uint32_t kSpareSlots = 32;

  struct Remote {
    wire::IpAddress address;
    std::vector<uint32_t> qpns;
    uint32_t first_psn;
  };

  explicit Endpoint(const Options& options);

  const std::string& device_name() const { return device_name_; }
  const mrc_ext_device_info& info() const { return info_; }
  std::vector<mrc_ext_plane_info> planes() const;
  Counters counters() const;
  ibv_pd* pd() const { return pd_.get(); }
  uint32_t largest_mtu() const { return largest_mtu_; }
  // This end, as the peer needs it.
  const Remote& identity() const { return identity_; }

  // As many QPs as the peer names, from `first` on.
  void connect(const Remote& remote, uint32_t mtu, size_t first = 0);
  // Waits a while for every plane's link, and throws if none has one. Returns those without.
  std::vector<std::string> await_planes(const std::function<void()>& meanwhile) const;
  // Waits a while until each plane with a link knows its way to the peer.
  void await_next_hops(const wire::IpAddress& peer, const std::function<void()>& meanwhile) const;
  // Returns the bytes that moved.
  uint64_t run_bare_link(bool send, std::span<uint8_t> buffer, uint32_t payload, Duration time);
  // Returns how many it timed, in nanoseconds. Given no room for any, it answers the peer's.
  size_t bounce_bare_link(std::span<uint8_t> message, Duration time,
                          std::span<uint32_t> round_trips);

  void post(size_t qp, ibv_send_wr& first);
  // The completion's wr_id is the QP's index.
  void post_receive(size_t qp);
  // Completions, failed ones too. With --events and `may_sleep`, waits that long for one.
  std::span<const ibv_wc> poll(Duration may_sleep = 0ns);

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, int (*)(T*)>;

  void open_device();
  void create_queues();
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
