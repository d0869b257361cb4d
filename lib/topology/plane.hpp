// Planes, and sets of planes. An MRC device has several ports, each cabled to an independent
// network. A plane is one such port and the network behind it. Planes are numbered from 0.
#pragma once

#include <bit>
#include <cstdint>

namespace mrc::path {

using Plane = uint8_t;
constexpr Plane kMaxPlanes = 8;

// A set of planes, held as a bit mask. Iteration is in ascending order.
class PlaneSet {
 public:
  constexpr PlaneSet() = default;
  // Returns the planes from 0 to `count` - 1.
  static constexpr PlaneSet first(unsigned count) { return PlaneSet((1U << count) - 1); }
  static constexpr PlaneSet only(Plane plane) { return PlaneSet(1U << plane); }

  static constexpr PlaneSet of_mask(unsigned mask) { return PlaneSet(mask); }

  unsigned mask() const { return bits_; }
  bool empty() const { return bits_ == 0; }
  bool contains(Plane plane) const { return (bits_ >> plane & 1) != 0; }
  void insert(Plane plane) { bits_ |= 1U << plane; }
  void erase(Plane plane) { bits_ &= ~(1U << plane); }
  void set(Plane plane, bool member) { member ? insert(plane) : erase(plane); }
  PlaneSet operator&(PlaneSet other) const { return PlaneSet(bits_ & other.bits_); }
  PlaneSet operator|(PlaneSet other) const { return PlaneSet(bits_ | other.bits_); }
  PlaneSet operator-(PlaneSet other) const { return PlaneSet(bits_ & ~other.bits_); }
  bool operator==(const PlaneSet&) const = default;

  struct Iterator {
    // This is the mask of the planes that are yet to be visited.
    unsigned left;

    Plane operator*() const { return static_cast<Plane>(std::countr_zero(left)); }
    void operator++() { left &= left - 1; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {bits_}; }
  static Iterator end() { return {0}; }

  // Returns this set without `unwanted`, or the whole set if nothing would be left.
  PlaneSet preferably_without(PlaneSet unwanted) const {
    return (*this - unwanted).empty() ? *this : *this - unwanted;
  }

  // Returns the next member after `plane`, wrapping around. `plane` need not be a member, but the
  // set must not be empty.
  Plane after(Plane plane) const {
    const unsigned higher = bits_ & ~((2U << plane) - 1);
    return static_cast<Plane>(std::countr_zero(higher != 0 ? higher : bits_));
  }

 private:
  constexpr explicit PlaneSet(unsigned bits) : bits_(bits) {}

  unsigned bits_ = 0;
};

}  // namespace mrc::path
