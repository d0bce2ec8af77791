// A static program has no imports to rebind. One that is linked with --wrap=pthread_create pulls
// this out of the archive instead.
#include "client/safe/libc.h"
#include "client/setup/threads.h"

extern "C" epitaph::client::CreateThread __real_pthread_create;

extern "C" int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                     void* (*routine)(void*), void* argument) {
  using namespace epitaph::client;
  if (has_hooks()) return __real_pthread_create(thread, attributes, routine, argument);
  return create_thread(__real_pthread_create, thread, attributes, routine, argument);
}
