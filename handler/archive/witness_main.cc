// The static handler's witness. It is a file of its own, or `pidof epitaph` would find it too.
#include "handler/daemon/group_witness.h"

int main() { epitaph::bear_witness(); }
