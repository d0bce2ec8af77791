#include <gmock/gmock.h>

#include "schema/render/render.h"
#include "schema/signature/rules.h"
#include "tests/support/report_text.h"

namespace epitaph {
namespace {

std::string renamed(std::string_view function) {
  return Rules::built_in().judge(function, "")->function;
}

TEST(GeneratedNames, AreTheSameInTwoBuilds) {
  for (const auto& [first, second] : std::initializer_list<std::pair<const char*, const char*>>{
           {"shop.cart$total$fn__4312.invoke", "shop.cart$total$fn__977.invoke"},
           {"shop.cart$sum$iter__12__16$fn__17.invoke", "shop.cart$sum$iter__40__44$fn__45.invoke"},
           {"shop.cart$eval140$fn__141.invoke", "shop.cart$eval9$fn__10.invoke"},
           {"shop.cart$fn__12$state_machine__8__auto____13.invoke",
            "shop.cart$fn__70$state_machine__66__auto____71.invoke"},
           {"shop.cart.proxy$java.lang.Object$Runnable$ff19274a.run",
            "shop.cart.proxy$java.lang.Object$Runnable$1d2e9c0.run"},
           {"shop.CartKt.total$lambda$3$lambda$1", "shop.CartKt.total$lambda$5$lambda$4"},
           {"shop.Cart$total$2$1.invokeSuspend", "shop.Cart$total$3$1.invokeSuspend"},
           {"shop.Cart$total$$inlined$map$1.emit", "shop.Cart$total$$inlined$map$2.emit"},
           {"shop.Cart.$anonfun$total$3$adapted", "shop.Cart.$anonfun$total$12$adapted"},
           {"shop.Cart$$anonfun$4.apply", "shop.Cart$$anonfun$7.apply"},
           {"shop.Cart$$anon$1.run", "shop.Cart$$anon$2.run"},
           {"shop.Cart$.loop$1", "shop.Cart$.loop$2"},
           {"shop.Cart$_total_closure2$_closure5.doCall",
            "shop.Cart$_total_closure3$_closure7.doCall"},
           {"Script12$_run_closure1.doCall", "Script7$_run_closure1.doCall"},
           {"shop.Cart$$SpringCGLIB$$0.CGLIB$total$3", "shop.Cart$$SpringCGLIB$$1.CGLIB$total$8"},
           {"shop.Cart$$EnhancerByGuice$$1a2b.total", "shop.Cart$$EnhancerByGuice$$77.total"},
           {"shop.Cart_$$_jvst1a2_3.total", "shop.Cart_$$_jvstf0_12.total"},
           {"shop.Cart.total$original$AbCd12", "shop.Cart.total$original$Zz"}}) {
    EXPECT_EQ(renamed(first), renamed(second));
  }
}

TEST(GeneratedNames, LeaveWrittenOnesAlone) {
  for (const char* name : {"Java_shop_Cart_add__3I", "shop.cart$sha256.invoke", "shop.Cart$1.run",
                           "shop.Cart$Line2.total", "shop.Scripts.run", "crc32__2"}) {
    EXPECT_EQ(renamed(name), name);
  }
}

TEST(Label, OfTheHeapTakesOnlyTheAllocatorsWords) {
  for (const char* message :
       {"free(): double free detected in tcache 2", "double free or corruption (!prev)",
        "corrupted size vs. prev_size", "malloc(): corrupted top size",
        "*** Error in `./shop': free(): invalid pointer: 0x01 ***",
        "Fatal glibc error: malloc.c:2599 (sysmalloc): assertion failed: (old_top == 0)",
        "Fatal glibc error: malloc assertion failure in sysmalloc: (old_top == 0)",
        "shop: malloc.c:2379: sysmalloc: Assertion `(old_top == 0)' failed."}) {
    EXPECT_EQ(Rules::built_in().label(message), "heap corruption") << message;
  }
  for (const char* message : {"FATAL ERROR in native method: ledger is corrupt",
                              "FATAL ERROR in native method: free(): no Metaspace",
                              "Internal Error (a.cpp:1): fatal error: corrupt stream"}) {
    EXPECT_EQ(Rules::built_in().label(message), "") << message;
  }
  EXPECT_EQ(Rules::built_in().label("shop: a.c:3: main: Assertion `!corrupt' failed."),
            "assertion !corrupt");
}

TEST(Title, PrefersANamedCallerToAnOffset) {
  const auto title = [](const std::string& caller) {
    return report_title(report_from(R"(kind: SIGNAL signal { name: "SIGSEGV" }
        modules { path: "/lib/libzstd.so.1" } frames { kind: NATIVE module: 0 address: 0x7aaec }
        frames { kind: NATIVE module: 0 address: 0x100 function: ")" +
                                    caller + R"(" }
        stacks { frames: [0, 1] } threads { crashed: true stack: 0 })"));
  };
  EXPECT_EQ(title("ZSTD_compress"), "SIGSEGV in libzstd.so under ZSTD_compress");
  EXPECT_EQ(title(""), "SIGSEGV in libzstd.so+0x7aaec");
}

}  // namespace
}  // namespace epitaph
