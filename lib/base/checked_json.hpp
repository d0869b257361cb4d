// A JSON document type that refuses to narrow numbers. The nlohmann/json library casts any number
// to any integer type without a check, so 300 read as a uint8_t gives 44. Reading an integer from a
// CheckedJson instead throws EINVAL unless the value is a whole number that fits. Use this type for
// JSON that comes from another process or from a file.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace mrc {

// nlohmann/json converts values through this template. All types but integers convert as usual.
template <typename T, typename = void>
struct CheckedSerializer : nlohmann::adl_serializer<T> {};

template <std::integral T>
requires(!std::same_as<T, bool>) struct CheckedSerializer<T> : nlohmann::adl_serializer<T> {
  template <typename Json>
  static void from_json(const Json& from, T& value) {
    if (from.is_number_unsigned()) {
      const uint64_t number = from.template get_ref<const uint64_t&>();
      value = static_cast<T>(number);
      if (std::in_range<T>(number)) return;
    } else if (from.is_number_integer()) {
      const int64_t number = from.template get_ref<const int64_t&>();
      value = static_cast<T>(number);
      if (std::in_range<T>(number)) return;
    }
    throw Error(EINVAL, "{} stands where a whole number from {} to {} belongs",
                from.is_number() ? from.dump() : from.type_name(), std::numeric_limits<T>::min(),
                std::numeric_limits<T>::max());
  }
};

// `Object` is the container for the members of a JSON object. Pass nlohmann::ordered_map to keep
// the keys in the order of insertion. Pass std::map if an untrusted sender can supply large
// objects, because ordered_map searches linearly, and so takes quadratic time to parse an object.
template <template <typename, typename, typename...> class Object>
using CheckedJson = nlohmann::basic_json<Object, std::vector, std::string, bool, int64_t, uint64_t,
                                         double, std::allocator, CheckedSerializer>;

// This type keeps its keys in order. Prefer it to another CheckedJson, because each further
// instantiation adds many seconds to the build. For untrusted input, limit the number of keys
// before parsing.
using OrderedJson = CheckedJson<nlohmann::ordered_map>;

}  // namespace mrc
