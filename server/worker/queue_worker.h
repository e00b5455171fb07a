// `opkiln-worker --queue`.

#ifndef OPKILN_SERVER_WORKER_QUEUE_WORKER_H_
#define OPKILN_SERVER_WORKER_QUEUE_WORKER_H_

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/cluster/options.h"
#include "server/pool/worker_process.h"

namespace opkiln::cluster {

struct QueueWorkerOptions {
  QueueOptions queue;
  WorkerCommand command;  // Compiles, in a child process.
  absl::Duration job_timeout;
};

// Takes one job at a time, through any outage of the queue, until `is_ending`. Only starting can
// fail.
absl::Status ServeQueue(const QueueWorkerOptions& options, const std::atomic<bool>& is_ending);

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_WORKER_QUEUE_WORKER_H_
