// A port that is a kernel network interface, used through an AF_PACKET socket. Only the first
// engine (packet-processing loop) receives, because the socket has one receive ring. Every engine
// sends.
//
// DPDK's own AF_PACKET driver is not used: it has no link state, waits without a deadline when its
// transmit ring is full, and can put the sockets of two processes into one PACKET_FANOUT group, so
// that each gets only some of the frames.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>

#include "config/device_config.hpp"
#include "dpdk/physical_port.hpp"
#include "dpdk/port_monitor.hpp"
#include "packet/packet_socket.hpp"

namespace mrc::dpdk {

class KernelPort final : public PhysicalPort {
 public:
  // A failed send asks `monitor` to read the link at once.
  KernelPort(const config::PortConfig& config, const FrameFilter& filter, PortMonitor& monitor);

  int socket() const { return socket_.fd(); }

  MbufPool::Needs needs() const override { return {}; }
  void open(std::span<const std::unique_ptr<MbufPool>> pools) override;
  engine::Port& queues(unsigned engine) override { return queues_.at(engine); }
  void refresh_link() override;
  engine::PortLosses losses() override;

 private:
  class Queues final : public engine::Port {
   public:
    Queues(KernelPort& port, wire::FramePool& pool, bool receives)
        : Port(port.link_), port_(port), pool_(pool), receives_(receives) {}
    size_t receive(std::span<wire::Frame> frames, Instant now) override;
    size_t transmit(std::span<wire::Frame> frames, Instant now) override;
    uint8_t backlog() override { return port_.socket_.quarters_full(); }

   private:
    KernelPort& port_;
    wire::FramePool& pool_;
    bool receives_;
  };

  PortMonitor& monitor_;
  NetworkInterface interface_;
  PacketSocket socket_;
  std::deque<Queues> queues_;
  std::atomic<bool> send_failed_ = false;  // A send has failed since the link was last read.
  // The first count is of frames that met a full receive ring, and the second is of failed sends.
  std::atomic<uint64_t> missed_ = 0;
  std::atomic<uint64_t> unsent_ = 0;
};

}  // namespace mrc::dpdk
