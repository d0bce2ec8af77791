// Replays the recording on standard input.

#include <iostream>

#include "recording.h"

int main() { epitaph::replay(std::cin); }
