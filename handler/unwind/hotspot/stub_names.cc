#include "handler/unwind/hotspot/stub_names.h"

namespace epitaph::hotspot {
std::optional<std::string> stub_routine_name(const Jvm&, const Blob&, Address) { return {}; }
}  // namespace epitaph::hotspot
