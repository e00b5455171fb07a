#ifndef OPKILN_SERVER_AUTH_PLAIN_CREDENTIALS_H_
#define OPKILN_SERVER_AUTH_PLAIN_CREDENTIALS_H_

#include <grpcpp/security/server_credentials.h>

#include <memory>

namespace opkiln {

// As grpc::InsecureServerCredentials, which aborts in SetAuthMetadataProcessor. The processor must
// not block, and its changes to the headers are ignored.
std::shared_ptr<grpc::ServerCredentials> PlainServerCredentials();

}  // namespace opkiln

#endif  // OPKILN_SERVER_AUTH_PLAIN_CREDENTIALS_H_
