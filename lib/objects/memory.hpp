// The verbs objects for a protection domain (PD) and a memory region (MR). Registration faults the
// pages in but does not pin them, so the application must keep a region mapped until it has
// deregistered the region.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "objects/context.hpp"

namespace mrc::api {

class Pd : public ibv_pd, NonMovable {
 public:
  static Pd* create(Context& owner);
  static void destroy(Pd& pd);
  // Throws unless the PD belongs to the MRC device.
  static Pd& from(ibv_pd* pd);

  Context& owner() const { return owner_; }
  transport::DomainId id() const { return transport::DomainId{handle}; }
  Dependents& dependents() { return dependents_; }

 private:
  explicit Pd(Context& owner);

  Context& owner_;
  Dependents::Hold on_context_;
  Dependents dependents_;
};

class Mr : public ibv_mr, NonMovable {
 public:
  struct Range {
    void* start;
    size_t length;
    uint64_t iova;
  };

  struct Change {
    Pd* domain = nullptr;
    std::optional<Range> range;
    std::optional<unsigned> access;
  };

  static Mr* create(Pd& domain, const Range& range, unsigned access);
  // The region keeps its lkey and rkey. If this throws, the region is unchanged.
  void change(const Change& change);
  // Once this returns, the device no longer touches the region's memory.
  static void destroy(Mr& mr);

 private:
  Mr() : ibv_mr{} {}
  void bind(Pd& domain, const Range& range, unsigned access);

  // libibverbs and other providers read their own fields past the public structure.
  [[maybe_unused]] std::array<uint8_t, 256> zeros_{};
  uint64_t iova_ = 0;  // This is the IOVA as given, even if the region is zero-based.
  std::optional<Dependents::Hold> on_domain_;
  std::optional<Context::CloseHook> close_hook_;
  std::unique_ptr<transport::MemoryRegion> region_;
};

}  // namespace mrc::api
