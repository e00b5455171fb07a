#ifndef OPKILN_SERVER_WORKER_RUN_JOB_H_
#define OPKILN_SERVER_WORKER_RUN_JOB_H_

#include <string>

#include "opkiln/v1/worker.pb.h"

namespace opkiln {

// Compiles in this process, one job at a time. A failure is in the result.
v1::JobResult RunJob(const v1::Job& job, const std::string& ptxas);

}  // namespace opkiln

#endif  // OPKILN_SERVER_WORKER_RUN_JOB_H_
