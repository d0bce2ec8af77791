#include "client/safe/reserved.h"

namespace epitaph::client {

Reserved reserved;

}  // namespace epitaph::client
