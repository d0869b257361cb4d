// Tests of the table that gives out QP numbers and memory keys.
#include "queues/id_table.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "support/catch.hpp"

using namespace mrc;
using namespace mrc::test;
using namespace mrc::transport;

TEST_CASE("ids are found while they live, never come back soon, and follow no count") {
  IdTable<int, 24> table(seed());
  std::vector<int> objects(5000);
  std::vector<uint32_t> ids;
  ids.reserve(objects.size());
  for (int& object : objects) ids.push_back(table.insert(&object));
  std::set<uint32_t> steps;
  for (size_t i = 0; i < ids.size(); ++i) {
    REQUIRE(table.find(ids[i]) == &objects[i]);
    REQUIRE(ids[i] > 2);
    REQUIRE(ids[i] < 0xFFFFFF);
    steps.insert(ids[i] - ids[(i + 1) % ids.size()]);
    table.erase(ids[i]);
  }
  CHECK(steps.size() > 4900);
  for (int& object : objects) table.insert(&object);
  CHECK(std::none_of(ids.begin(), ids.end(),
                     [&](uint32_t stale) { return table.find(stale) != nullptr; }));
  CHECK(IdTable<int, 24>(seed() + 1).insert(objects.data()) != ids[0]);
}

TEST_CASE("every bit of the key chooses the ids, and a new key keeps the live ones") {
  int object = 0;
  std::set<uint32_t> first_ids;
  for (unsigned bit = 0; bit < 128; ++bit) {
    IdKey key{};
    key.at(bit / 64) = uint64_t{1} << bit % 64;
    IdTable<int, 32> table(0);
    const uint32_t earlier = table.insert(&object);
    table.set_key(key);
    first_ids.insert(table.insert(&object));
    REQUIRE(table.find(earlier) == &object);
  }
  CHECK(first_ids.size() == 128);
}
