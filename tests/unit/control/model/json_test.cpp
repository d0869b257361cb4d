#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "control/model/control_socket.hpp"
#include "support/catch.hpp"

using mrc::control::parse_document;
using mrc::test::complaint_of;
using mrc::test::mentions;

TEST_CASE("a JSON number is refused by an integer that cannot hold it") {
  const auto byte_of = [](const char* text) {
    return parse_document(text).get<std::vector<uint8_t>>().at(0);
  };
  CHECK(byte_of("[255]") == 255);
  for (const char* text : {"[256]", "[-1]", "[1.5]", "[3e89]", "[true]", R"(["1"])"})
    CHECK(mentions(complaint_of([&] { byte_of(text); }), "a whole number from 0 to 255"));
}

TEST_CASE("a JSON document's depth and keys are limited, whatever its strings hold") {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + R"("\"[{\\")" + std::string(depth, ']');
  };
  CHECK(parse_document(nested(16)).is_array());
  CHECK(mentions(complaint_of([&] { parse_document(nested(17)); }), "too deeply"));

  std::string object = R"({"::":{"inner":0})";
  for (int key = 1; key < 1024; ++key) object += fmt::format(R"(,"{}":0)", key);
  CHECK(parse_document(object + "}").size() == 1024);
  CHECK(mentions(complaint_of([&] { parse_document(object + R"(,"last":0})"); }), "1024 keys"));
}
