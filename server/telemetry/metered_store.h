#ifndef OPKILN_SERVER_TELEMETRY_METERED_STORE_H_
#define OPKILN_SERVER_TELEMETRY_METERED_STORE_H_

#include <memory>

#include "cache/store.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Counts and logs the errors of `store`, and passes them on. Both arguments must outlive the
// result.
std::unique_ptr<Store> MeterStore(Store& store, Metrics& metrics);

}  // namespace opkiln

#endif  // OPKILN_SERVER_TELEMETRY_METERED_STORE_H_
