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

TEST(ServiceName, IsTheScriptOfAnInterpreter) {
  EXPECT_EQ(service_of("/bin/dash -eu /opt/backup.sh now"), "backup.sh");
  EXPECT_EQ(service_of("/usr/bin/python3.11 -u /usr/bin/gunicorn app"), "gunicorn");
  EXPECT_EQ(service_of("python3 -m http.server"), "http.server");
  for (const char* code :
       {"bash -c hunter2", "bash -ec hunter2", "bash - hunter2", "bash -s hunter2"})
    EXPECT_EQ(service_of(code), "bash");
  EXPECT_EQ(service_of("perl -e hunter2"), "perl");
}

TEST(ServiceName, IsTheNameThatOneOfAFamilyWasCalledBy) {
  const auto of = [](const char* executable, const std::string& title) {
    return default_service({.executable = executable, .arguments = title + '\0'}, "");
  };
  EXPECT_EQ(of("/usr/bin/redis-check-rdb", "/usr/bin/redis-server 127.0.0.1:6379"), "redis-server");
  EXPECT_EQ(of("/usr/sbin/php-fpm8.2", "worker for hunter2"), "php-fpm8.2");
  EXPECT_EQ(of("/usr/sbin/nginx", "nginx: master process"), "nginx");
}

TEST(ServiceName, IsNeverAnArgumentOfTheApplication) {
  EXPECT_EQ(service_of("java @options hunter2"), "java");
  EXPECT_EQ(service_of("java @options hunter2", "com.acme.Main hunter2"), "com.acme.Main");
}

}  // namespace
}  // namespace epitaph
