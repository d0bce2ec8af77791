#include <glog/logging.h>

[[gnu::noinline]] void load_index(int errors) { CHECK_EQ(errors, 0) << "the index is corrupt"; }

int main(int count, char** arguments) {
  google::InitGoogleLogging(arguments[0]);
  FLAGS_logtostderr = true;
  load_index(count);
}
