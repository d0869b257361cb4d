// JSON for what others write. The library by itself casts any number to any integer type.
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

template <typename T, typename = void>
struct CheckedSerializer : nlohmann::adl_serializer<T> {};

template <std::integral T>
requires(!std::same_as<T, bool>) struct CheckedSerializer<T> : nlohmann::adl_serializer<T> {
  template <typename Json>
  static void from_json(const Json& from, T& value) {
    const auto take = [&](auto number) {
      value = static_cast<T>(number);
      return std::in_range<T>(number);
    };
    if (from.is_number_unsigned()
            ? take(from.template get_ref<const uint64_t&>())
            : from.is_number_integer() && take(from.template get_ref<const int64_t&>()))
      return;
    throw Error(EINVAL, "{} stands where a whole number from {} to {} belongs",
                from.is_number() ? from.dump() : from.type_name(), std::numeric_limits<T>::min(),
                std::numeric_limits<T>::max());
  }
};

template <template <typename, typename, typename...> class Object>
using CheckedJson = nlohmann::basic_json<Object, std::vector, std::string, bool, int64_t, uint64_t,
                                         double, std::allocator, CheckedSerializer>;

}  // namespace mrc
