#ifndef OPKILN_SERVER_RPC_OPERATOR_LIST_H_
#define OPKILN_SERVER_RPC_OPERATOR_LIST_H_

#include "opkiln/v1/service.pb.h"

namespace opkiln {

// The registry, as the ListOps call gives it.
v1::ListOpsResponse ListOperators();

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_OPERATOR_LIST_H_
