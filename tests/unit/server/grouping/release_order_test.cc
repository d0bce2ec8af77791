#include "server/grouping/release_order.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace epitaph {
namespace {

using Names = std::vector<std::string>;

TEST(Releases, AreOrderedWhereTheirNamesTell) {
  for (const Names& ascending : std::vector<Names>{
           {"1.9.2", "1.10", "v1.11", "V1.12", "2", "2.0.0.1", "2.0.1"},
           {"2.9", "3.0.0.BUILD-SNAPSHOT", "3.0.0.Alpha2", "3.0.0.Beta1", "3.0.0-b2", "3.0.0-ea",
            "3.0.0-M1", "3.0.0.M10", "3.0.0.RC1-SNAPSHOT", "3.0.0.RC1", "3.0.0.CR2", "3.0.0-rc.10",
            "3.0.0-SNAPSHOT", "3.0.0", "3.0.0.SP1", "3.0.0-hotfix1", "3.0.0-1", "3.0.1-M1"},
           // The example in the specification of semantic versioning.
           {"1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta", "1.0.0-beta", "1.0.0-beta.2",
            "1.0.0-beta.11", "1.0.0-rc.1", "1.0.0"},
           {"2027.1.30", "2027.02.01", "2027.2.2", "2027.010.1"},
           {"2027-01-30", "2027-2-1-rc1", "2027-02-01"},
           {"20250101", "20250102", "99999999999999999999998", "99999999999999999999999"},
           {"1.0.dev3", "1.0rc1", "1.0", "1.0.post1"},
           {"1.0~git5", "1.0~rc1", "1.0", "1.0-1", "1.0-2"},
           {"1.1.1", "1.1.1a", "1.1.1b", "1.1.1m"},
           // Words that only contain the mark of a preview.
           {"2.0", "2.0-arch", "2.0-device", "2.0-premium"},
           {"2.4.0", "2.4.0-a1b2c3d", "2.4.0-9-gfedcba9", "2.4.0-10-g0123abc", "2.4.1"},
           {"cart-41", "cart-100"},
           {"s3-gateway-1.9", "s3-gateway-2.0-rc1", "s3-gateway-2.0"},
       }) {
    for (size_t i = 0; i < ascending.size(); ++i) {
      for (size_t j = 0; j < ascending.size(); ++j)
        EXPECT_EQ(precedes(ascending[i], ascending[j]), i < j)
            << ascending[i] << ' ' << ascending[j];
    }
  }
}

TEST(Releases, HaveManySpellings) {
  for (const Names& same : std::vector<Names>{
           {"3", "3.0.0", "v3.0", "03.00", "3.0.0.Final", "3.0.0.RELEASE", "3.0-GA", "3.0.0+rc.5"},
           {"3.0.0.RC1", "3-rc-1", "3.0rc01", "3.0.0-CR1"}}) {
    for (const std::string& a : same) {
      for (const std::string& b : same) EXPECT_EQ(precedes(a, b), false) << a << ' ' << b;
    }
  }
}

TEST(Releases, AreNotOrderedWhereTheirNamesDoNotTell) {
  for (const auto& [a, b] : {std::pair("0ab12cd", "9c41e7a"),
                             {"0ab12cd", "1.0"},
                             {"cart-1", "shop-2"},
                             {"2.4.0-a1b2c3d", "2.4.0-9c41e7a"},
                             {"latest", "1.0"},
                             {"", "1.0"}}) {
    EXPECT_EQ(precedes(a, b), std::nullopt) << a;
    EXPECT_EQ(precedes(b, a), std::nullopt) << a;
  }
}

RC_GTEST_PROP(Releases, HaveAStrictWeakOrder, ()) {
  const auto piece = rc::gen::element<std::string>(".0", ".1", ".01", "-0", "-1", "-2", ".10",
                                                   "-rc", ".RC1", "-a1", "-M1", "-beta",
                                                   "-SNAPSHOT", ".Final", "-sp", "-jre", "~", "+7");
  Names names(8, "1");
  for (std::string& name : names) {
    for (int count = *rc::gen::resize(100, rc::gen::inRange(0, 5)); count > 0; --count)
      name += *piece;
  }
  const auto less = [](const auto& a, const auto& b) { return precedes(a, b).value(); };
  for (const std::string& a : names) {
    for (const std::string& b : names) {
      RC_ASSERT(!(less(a, b) && less(b, a)));
      for (const std::string& c : names) RC_ASSERT(!less(a, c) || less(a, b) || less(b, c));
    }
  }
}

}  // namespace
}  // namespace epitaph
