// Built for glibc as a library, it imports __memcpy_chk. Built with LOADER, it calls that library.
#include <dlfcn.h>
#include <string.h>

#ifdef LOADER
int main(int count, char** arguments) {
  int (*copy)(const char*, size_t) = dlsym(dlopen(arguments[1], RTLD_LAZY), "copy");
  return copy("abc", count);
}
#else
int copy(const char* text, size_t size) {
  char buffer[64] = "";
  memcpy(buffer, text, size);
  return (int)strlen(buffer);
}
#endif
