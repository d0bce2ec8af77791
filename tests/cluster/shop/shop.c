static int* volatile nowhere;

// It uses neither of JNI's arguments.
void Java_Shop_fault(void* env, void* shop) { *nowhere = 1; }
