#include "handler/worker/service_name.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace epitaph {
namespace {

std::string service_of(std::string command, std::string_view vm_command = "") {
  std::ranges::replace(command, ' ', '\0');
  return default_service({.arguments = command + '\0'}, vm_command);
}

TEST(ServiceName, IsTheProgramJarClassOrModule) {
  EXPECT_EQ(service_of("/opt/bin/ledgerd --port 80"), "ledgerd");
  EXPECT_EQ(service_of("java -Xmx1g -jar /srv/shop.jar run"), "shop");
  EXPECT_EQ(service_of("/jdk/bin/java -cp a.jar:b.jar --add-opens x/y=z com.acme.Main x"),
            "com.acme.Main");
  EXPECT_EQ(service_of("java -p mods -m shop/com.acme.Main"), "com.acme.Main");
  EXPECT_EQ(service_of("java -version"), "java");
  EXPECT_EQ(service_of(""), "unknown");
}

TEST(ServiceName, IsNeverAnArgumentOfTheApplication) {
  EXPECT_EQ(service_of("java @options hunter2"), "java");
  EXPECT_EQ(service_of("java @options hunter2", "com.acme.Main hunter2"), "com.acme.Main");
}

}  // namespace
}  // namespace epitaph
