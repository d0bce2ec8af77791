// Leaves a destructor behind, which runs when the calling thread ends.
#include <pthread.h>

static void drop(void* value) { (void)value; }

void start(void) {
  static pthread_key_t key;
  pthread_key_create(&key, drop);
  pthread_setspecific(key, &key);
}
