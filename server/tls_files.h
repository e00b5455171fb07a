#ifndef OPKILN_SERVER_TLS_FILES_H_
#define OPKILN_SERVER_TLS_FILES_H_

#include <string>

namespace opkiln {

// Paths of PEM files. Without a certificate there is no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If set, every client must show a certificate that it has signed.
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_TLS_FILES_H_
