// The verbs objects for a protection domain (PD) and a memory region (MR). Registration faults the
// pages in but does not pin them, so the application must keep a region mapped until it has
// deregistered the region.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "objects/context.hpp"
#include "runtime/registration.hpp"

namespace mrc::api {

class Pd : public ibv_pd, NonMovable {
 public:
  // On the default device, this claims an end of the shared-memory link, and throws EBUSY if other
  // processes have both ends.
  static Pd* create(Context& owner);
  // Throws EBUSY while other objects use the PD.
  static void destroy(Pd& pd);
  // Throws unless the PD belongs to the MRC device.
  static Pd& from(ibv_pd* pd);

  Context& owner() const { return owner_; }
  // Returns the number by which the transport checks that a QP and an MR are in the same PD.
  transport::DomainId id() const { return transport::DomainId{handle}; }
  // Counts the objects that keep this PD from being destroyed.
  Dependents& dependents() { return dependents_; }

 private:
  explicit Pd(Context& owner);

  Context& owner_;
  // This reference keeps the context from being freed while the PD exists.
  Dependents::Hold on_context_;
  Dependents dependents_;
};

class Mr : public ibv_mr, NonMovable {
 public:
  struct Range {
    void* start;
    size_t length;
    // Work requests and remote writes use this address for the byte at `start`. With
    // IBV_ACCESS_ZERO_BASED, they use 0 instead.
    uint64_t iova;
  };

  // The arguments of ibv_rereg_mr. A null or empty field keeps the region's current value.
  struct Change {
    Pd* domain = nullptr;
    std::optional<Range> range;
    std::optional<unsigned> access;
  };

  // `access` holds IBV_ACCESS_* flags. Throws EFAULT if the range is not mapped host memory.
  static Mr* create(Pd& domain, const Range& range, unsigned access);
  // The region keeps its lkey and rkey. If this throws, the region is unchanged.
  void change(const Change& change);
  // Once this returns, the device no longer touches the region's memory.
  static void destroy(Mr& mr);

 private:
  Mr() : ibv_mr{} {}
  // Registers the range, or registers it again for change(), and fills in the ibv_mr.
  void bind(Pd& domain, const Range& range, unsigned access);

  // libibverbs and other providers assume that private fields follow an ibv_mr, and read them. This
  // padding makes those fields read as zero.
  [[maybe_unused]] std::array<uint8_t, 256> zeros_{};
  // This is the IOVA that the program gave, which change() needs. With IBV_ACCESS_ZERO_BASED,
  // region_ has 0 instead.
  uint64_t iova_ = 0;
  std::optional<Dependents::Hold> on_domain_;
  // The hook revokes the region's keys if the context is closed before the MR is deregistered.
  std::optional<Context::CloseHook> close_hook_;
  std::unique_ptr<runtime::Registration> region_;
};

}  // namespace mrc::api
