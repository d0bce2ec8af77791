// A static glibc can load only libraries of its own version, and an image has any other. So the
// archive's programs are linked with --wrap=dlopen, and find none.
extern "C" void* __wrap_dlopen(const char* /*path*/, int /*flags*/) { return nullptr; }
