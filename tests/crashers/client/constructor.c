// Crashes while dlopen holds the loader's lock.
#include "victim.h"

__attribute__((constructor)) static void construct(void) { dereference_null(); }
