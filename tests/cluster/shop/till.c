// Built against musl, as a program on Alpine is.
#include <stdio.h>

int main(void) { return puts("open") < 0; }
