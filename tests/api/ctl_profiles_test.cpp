#include <array>
#include <functional>
#include <set>
#include <vector>

#include "api/controller.hpp"

using namespace mrc;
using namespace mrc::test;

namespace {

constexpr auto kInit = Controller::kInit;
constexpr auto kOffline = Controller::kOffline;
constexpr auto kOnline = Controller::kOnline;
constexpr int kState = Controller::kState;
constexpr int kShape = Controller::kShape;
constexpr int kTerms = Controller::kTerms;
constexpr int kFields = MRC_CTL_EV_PROFILE_EV_FIELDS_OP;
constexpr const char* kNscc = "uet-1.0-nscc";

// Tries every move from every state. `attr` has all that the move to OFFLINE can carry.
template <typename Attr, typename Call>
void walk_states(const Controller& c, Attr attr, int attributes, Call modify, Call query) {
  constexpr uint64_t kId = ~uint64_t{0};
  const auto state = [&] {
    Attr found{};
    REQUIRE(query(c.context.get(), kId, &found, kState) == 0);
    return found.profile_state;
  };
  const auto move = [&](int to, int more = 0) {
    attr.profile_state = static_cast<mrc_ctl_profile_state>(to);
    const bool is_new = state() == kInit && to != kInit;
    return code_of(modify(c.context.get(), kId, &attr, kState | more | (is_new ? attributes : 0)));
  };
  for (const int from : {kInit, kOffline, kOnline}) {
    for (const int to : {0, 1, 2, 3}) {
      CAPTURE(from, to);
      for (int at = state(); at != from;) REQUIRE(move(at += at < from ? 1 : -1) == 0);
      attr.cur_profile_state = from == kOffline ? kOnline : kOffline;
      CHECK(move(to, MRC_CTL_EV_PROFILE_CUR_STATE) == EINVAL);
      attr.cur_profile_state = static_cast<mrc_ctl_profile_state>(from);
      const bool is_allowed = to <= kOnline && std::abs(to - from) <= 1;
      CHECK(move(to, MRC_CTL_EV_PROFILE_CUR_STATE) == (is_allowed ? 0 : EINVAL));
      CHECK(state() == (is_allowed ? to : from));
    }
  }
  CHECK(code_of(modify(c.context.get(), kId, &attr, attributes)) == EINVAL);  // it is ONLINE
  CHECK(code_of(modify(c.context.get(), kId, &attr, 1 << 20)) == EINVAL);
  CHECK(code_of(modify(c.context.get(), kId, nullptr, kState)) == EINVAL);
  CHECK(code_of(query(nullptr, kId, &attr, kState)) == EINVAL);
  attr.profile_state = kOffline;
  CHECK(code_of(modify(c.context.get(), 5, &attr, kState)) == EINVAL);  // it lacks its attributes

  attr.vendor_cfg[127] = 42;
  REQUIRE(modify(c.context.get(), kId, &attr, MRC_MASK_TOP_BIT) == 0);
  Attr found{};
  CHECK(query(c.context.get(), kId, &found, MRC_MASK_TOP_BIT) == 0);
  CHECK(found.vendor_cfg[127] == 42);
}

mrc_ctl_ev_profile_attr shape(mrc_ctl_ev_mode mode, uint32_t count) {
  return {.profile_state = kOffline,
          .ev_mode = mode,
          .ev_fmt_profile_id = 1,
          .ev_count = count,
          .ev_min_active = 1};
}

int generate(const Controller& c, uint64_t id, uint32_t count,
             std::vector<mrc_ctl_ev_field> fields) {
  auto attr = shape(MRC_CTL_EV_MODE_GEN, count);
  attr.ev_fields_op = {MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS, fields.data(),
                       static_cast<int>(fields.size())};
  return c.evs(id, attr, kShape | kTerms | kFields);
}

}  // namespace

TEST_CASE("every kind of profile moves one step at a time") {
  const Controller c;
  mrc_ctl_ev_fmt_field field{16};
  walk_states(
      c,
      mrc_ctl_ev_fmt_profile_attr{.ev_fmt_mode = MRC_CTL_EV_FMT_MODE_UDP,
                                  .ev_fmt_op = {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, &field, 1}},
      MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP, mrc_ctl_modify_ev_fmt_profile,
      mrc_ctl_query_ev_fmt_profile);
  walk_states(c, shape(MRC_CTL_EV_MODE_AUTO, 8), (kShape & ~kState) | kTerms,
              mrc_ctl_modify_ev_profile, mrc_ctl_query_ev_profile);
  const mrc_ctl_cc_nscc_cfg config{};
  walk_states(c, mrc_ctl_cc_profile_attr{.algorithm = kNscc, .cc_config = &config},
              MRC_CTL_CC_PROFILE_ALGORITHM | MRC_CTL_CC_PROFILE_CONFIG, mrc_ctl_modify_cc_profile,
              mrc_ctl_query_cc_profile);
}

TEST_CASE("a format needs fields that fit, and stays ONLINE while an EV profile is") {
  const Controller c;
  REQUIRE(c.format(1, {kOffline, kInit, MRC_CTL_EV_FMT_MODE_STEV},
                   kState | MRC_CTL_EV_FMT_PROFILE_MODE) == 0);
  CHECK(c.format(1, {kOnline}, kState) == EINVAL);
  std::array<mrc_ctl_ev_fmt_field, 3> fields{{{20}, {12}, {1}}};
  mrc_ctl_ev_fmt_profile_attr attr{
      kOnline, kInit, {}, {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, fields.data(), 3}};
  CHECK(c.format(1, attr, kState | MRC_CTL_EV_FMT_PROFILE_OP) == E2BIG);
  attr.ev_fmt_op.fmt_field_count = 2;
  REQUIRE(c.format(1, attr, MRC_CTL_EV_FMT_PROFILE_OP) == 0);

  REQUIRE(generate(c, 1, 4, {{20, 0, 0, 3, 3}}) == 0);
  CHECK(c.evs(1, {kOnline}, kState) == EINVAL);
  REQUIRE(c.format(1, {kOnline}, kState) == 0);
  REQUIRE(c.evs(1, {kOnline}, kState) == 0);
  CHECK(c.format(1, {kOffline}, kState) == EBUSY);
  CHECK(c.evs(1, {kOffline}, kState) == 0);
  CHECK(c.format(1, {kOffline}, kState) == 0);

  fields = {};
  attr.ev_fmt_op = {MRC_CTL_EV_FMT_OP_QUERY_FIELDS, fields.data(), 1};
  const auto query = [&] {
    return code_of(
        mrc_ctl_query_ev_fmt_profile(c.context.get(), 1, &attr, MRC_CTL_EV_FMT_PROFILE_OP));
  };
  CHECK(query() == E2BIG);
  CHECK(attr.ev_fmt_op.fmt_field_count == 2);
  CHECK(query() == 0);
  CHECK(fields[0].width == 20);
  CHECK(fields[1].width == 12);
}

TEST_CASE("explicit EVs are filled in entry by entry, up to the first that fails") {
  const Controller c;
  constexpr auto kReplace = MRC_CTL_EV_OP_REPLACE_EV;
  c.add_format(1, MRC_CTL_EV_FMT_MODE_UDP, {{16}});
  REQUIRE(c.evs(1, shape(MRC_CTL_EV_MODE_EXP, 4), kShape) == 0);
  CHECK(c.evs_in(1)[3].ev.port == 0);
  const mrc_ctl_ev empty = MRC_CTL_EV_UNPOPULATED;
  CHECK(c.operate(1, kReplace,
                  {{empty, ev_on(1, 100)}, {ev_on(1, 7), ev_on(1, 8)}, {empty, ev_on(2, 200)}}) ==
        ENOENT);
  CHECK(number_of(c.evs_in(1)[0].ev) == 100);
  CHECK(c.evs_in(1)[1].ev.port == 0);
  CHECK(c.operate(1, kReplace, {{empty, ev_on(5, 1)}}) == EINVAL);
  CHECK(c.operate(1, kReplace, {{empty, ev_on(1, 1 << 16)}}) == EINVAL);
  CHECK(c.evs(1, {.profile_state = kOnline, .ev_min_active = 1}, kState | kTerms) == EINVAL);

  REQUIRE(c.operate(1, kReplace, {{empty, ev_on(2, 200), {}, MRC_CTL_EV_OP_F_ALL_COPIES}}) == 0);
  CHECK(c.evs(1, {kOnline}, kState) == EINVAL);
  CHECK(c.evs(1, {.profile_state = kOnline, .ev_min_active = 5}, kState | kTerms) == EINVAL);
  REQUIRE(c.evs(1, {.profile_state = kOnline, .ev_min_active = 4}, kState | kTerms) == 0);
  REQUIRE(c.operate(1, kReplace, {{ev_on(2, 200), ev_on(3, 300)}}) == 0);
  CHECK(c.operate(1, kReplace, {{ev_on(3, 300), empty}}) == EINVAL);
  CHECK(c.evs(1, {.ev_event_mask = MRC_CTL_EV_GOOD}, MRC_CTL_EV_PROFILE_EVENT_MASK) == 0);
  CHECK(c.evs(1, {.ev_event_mask = MRC_CTL_EV_DENIED}, MRC_CTL_EV_PROFILE_EVENT_MASK) == EINVAL);
  CHECK(c.evs(1, {}, MRC_CTL_EV_PROFILE_EV_OP | kFields) == EINVAL);

  constexpr auto kSet = MRC_CTL_EV_OP_MODIFY_EV_STATE;
  CHECK(c.operate(1, kSet, {{ev_on(3, 300), {}, MRC_CTL_EV_ASSUMED_BAD}}) == EINVAL);
  CHECK(c.operate(1, kSet,
                  {{ev_on(3, 300), {}, MRC_CTL_EV_DENIED}, {ev_on(4, 1), {}, MRC_CTL_EV_DENIED}}) ==
        ENOENT);
  std::vector<std::pair<uint32_t, int>> found;
  for (const auto& entry : c.evs_in(1)) found.emplace_back(number_of(entry.ev), entry.state);
  CHECK(found == decltype(found){{100, MRC_CTL_EV_GOOD},
                                 {300, MRC_CTL_EV_DENIED},
                                 {200, MRC_CTL_EV_GOOD},
                                 {200, MRC_CTL_EV_GOOD}});

  mrc_ctl_ev_op_entry entry{ev_on(3, 300)};
  mrc_ctl_ev_profile_attr attr{.ev_op = {MRC_CTL_EV_OP_QUERY_EV_STATE, &entry, 1}};
  REQUIRE(c.operate(1, kSet, {{entry.ev, {}, MRC_CTL_EV_GOOD}}) == 0);
  CHECK(mrc_ctl_query_ev_profile(c.context.get(), 1, &attr, MRC_CTL_EV_PROFILE_EV_OP) == 0);
  CHECK(entry.state == MRC_CTL_EV_GOOD);
  entry.ev.port = 1;
  CHECK(code_of(mrc_ctl_query_ev_profile(c.context.get(), 1, &attr, MRC_CTL_EV_PROFILE_EV_OP)) ==
        ENOENT);
}

TEST_CASE("generated EVs fill the masked bits of each field, within its range") {
  const Controller c;
  c.add_format(1, MRC_CTL_EV_FMT_MODE_STEV, {{16}, {16}});
  CHECK(generate(c, 1, 4, {}) == EINVAL);
  CHECK(generate(c, 1, 4, {{4, 16}}) == EINVAL);
  CHECK(generate(c, 1, 4, {{4, 0, 0, 1, 16}}) == EINVAL);
  CHECK(generate(c, 1, 4, {{8, 0, 0, 4, 0x11}}) == EINVAL);
  CHECK(generate(c, 1, 4, {{8, 0, 2, 1, 0x11}}) == EINVAL);
  CHECK(generate(c, 1, 4, {{17}}) == E2BIG);
  CHECK(generate(c, 1, 4, {{1}, {1}, {1}}) == E2BIG);
  CHECK(generate(c, 1, 513, {{1}}) == E2BIG);

  const auto generated = [&] {
    std::set<std::pair<int, uint32_t>> evs;
    for (const auto& entry : c.evs_in(1)) evs.emplace(entry.ev.port, number_of(entry.ev));
    return evs;
  };
  REQUIRE(generate(c, 1, 12, {{8, 0xAB}, {16, 0xC0F0, 1, 3, 0x0101}}) == 0);
  REQUIRE(c.evs(1, {kOnline}, kState) == 0);
  std::set<std::pair<int, uint32_t>> expected;
  for (int port = 1; port <= 4; ++port)
    expected.insert({{port, 0x00ABC0F1}, {port, 0x00ABC1F0}, {port, 0x00ABC1F1}});
  CHECK(generated() == expected);

  mrc_ctl_ev_field field{16, 0x1234};
  mrc_ctl_ev_profile_attr attr{.ev_fields_op = {MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS, &field, 1}};
  CHECK(code_of(mrc_ctl_query_ev_profile(c.context.get(), 1, &attr, kFields)) == E2BIG);
  CHECK(attr.ev_fields_op.field_count == 2);
  REQUIRE(c.evs(1, {.ev_fields_op = {MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS, &field, 1}}, kFields) ==
          0);
  CHECK(generated().begin()->second == 0x12340000);
}

TEST_CASE("a CC profile takes NSCC with a sound config, or no algorithm") {
  const Controller c;
  constexpr int kAlgorithm = kState | MRC_CTL_CC_PROFILE_ALGORITHM;
  CHECK(c.cc(1, {kOffline, kInit, "dcqcn"}, kAlgorithm) == EINVAL);
  CHECK(c.cc(2, {kOffline, kInit, nullptr}, kAlgorithm) == 0);
  CHECK(c.cc(2, {kOnline}, kState) == 0);
  REQUIRE(c.cc(1, {kOffline, kInit, kNscc}, kAlgorithm) == 0);
  CHECK(c.cc(1, {kOnline}, kState) == EINVAL);
  mrc_ctl_cc_nscc_cfg config{.gamma = 1.5F};
  CHECK(c.cc(1, {kOnline, kInit, nullptr, &config}, kState | MRC_CTL_CC_PROFILE_CONFIG) == EINVAL);
  config.gamma = 0.7F;
  REQUIRE(c.cc(1, {kOnline, kInit, nullptr, &config}, kState | MRC_CTL_CC_PROFILE_CONFIG) == 0);
  config.target_delay = 9000;
  REQUIRE(c.cc(1, {.cc_config = &config}, MRC_CTL_CC_PROFILE_CONFIG) == 0);

  mrc_ctl_cc_profile_attr attr{};
  REQUIRE(mrc_ctl_query_cc_profile(c.context.get(), 1, &attr,
                                   kAlgorithm | MRC_CTL_CC_PROFILE_CONFIG) == 0);
  const auto* stored = static_cast<const mrc_ctl_cc_nscc_cfg*>(attr.cc_config);
  CHECK(std::string(attr.algorithm) == kNscc);
  CHECK(stored->gamma == 0.7F);
  CHECK(stored->target_delay == 9000);

  for (uint64_t id = 3; id <= 64; ++id) REQUIRE(c.cc(id, {kOffline}, kAlgorithm) == 0);
  CHECK(c.cc(65, {kOffline}, kAlgorithm) == ENOMEM);
}

TEST_CASE("a QP takes ONLINE profiles, which it then keeps from going OFFLINE") {
  Controller c;
  REQUIRE(c.evs(7, shape(MRC_CTL_EV_MODE_AUTO, 8), kShape | kTerms) == 0);
  REQUIRE(c.cc(8, {kOffline}, kState | MRC_CTL_CC_PROFILE_ALGORITHM) == 0);
  c.a = c.make_qp();
  CHECK(c.choose_profiles(c.a.get(), 7, 0) == EINVAL);
  CHECK(c.choose_profiles(c.a.get(), 0, 8) == EINVAL);
  REQUIRE(c.evs(7, {kOnline}, kState) == 0);
  REQUIRE(c.cc(8, {kOnline}, kState) == 0);
  REQUIRE(c.choose_profiles(c.a.get(), 7, 8) == 0);
  CHECK(c.evs(7, {kOffline}, kState) == EBUSY);
  CHECK(c.cc(8, {kOffline}, kState) == EBUSY);

  c.b = c.make_qp();
  c.connect(c.a.get(), c.b.get());
  c.connect(c.b.get(), c.a.get());
  c.post(c.write(100'000));
  CHECK(c.next_completion().status == IBV_WC_SUCCESS);
  CHECK(c.arrived(100'000));
  CHECK(c.evs(7, {kOffline}, kState) == EBUSY);
  CHECK(c.cc(8, {kOffline}, kState) == EBUSY);
  c.a.reset();
  CHECK(c.evs(7, {kOffline}, kState) == 0);
  CHECK(c.cc(8, {kOffline}, kState) == 0);
}
