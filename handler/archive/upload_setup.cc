// Keeps the static uploader from the parts of an image's configuration that name its libraries.
#include <nss.h>
#include <openssl/crypto.h>

namespace {

[[gnu::constructor]] void use_only_what_is_linked() {
  // gRPC finds names with c-ares, unless the image sets GRPC_DNS_RESOLVER=native. Then glibc would
  // load each module in nsswitch.conf, such as Red Hat's sss and myhostname.
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("services", "files");
  // openssl.cnf is written for the image's own version, with its engines and providers.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

}  // namespace
