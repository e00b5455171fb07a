// Messages that only holders of the cluster's secret can make.

#ifndef OPKILN_SERVER_CLUSTER_SIGNING_H_
#define OPKILN_SERVER_CLUSTER_SIGNING_H_

#include <string>
#include <string_view>

#include "google/protobuf/message.h"

namespace opkiln::cluster {

// An HMAC-SHA-256 of the message's type and bytes, and then those bytes.
std::string Sign(const google::protobuf::Message& message, std::string_view secret);

// Parses nothing unless the MAC is right.
[[nodiscard]] bool ParseSigned(std::string_view signed_bytes, std::string_view secret,
                               google::protobuf::Message& message);

// Tells secrets apart, and reveals no more of one than a signed message does.
std::string NameOfSecret(std::string_view secret);

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_SIGNING_H_
