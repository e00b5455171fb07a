#include "server/auth/plain_credentials.h"

#include <grpc/credentials.h>
#include <grpc/grpc_security.h>
#include <grpcpp/support/slice.h>

#include <span>

namespace opkiln {
namespace {

using Processor = std::shared_ptr<grpc::AuthMetadataProcessor>;

void RunProcessor(void* processor, grpc_auth_context* /*peer*/, const grpc_metadata* metadata,
                  size_t count, grpc_process_auth_metadata_done_cb done, void* call) {
  grpc::AuthMetadataProcessor::InputMetadata headers;
  for (const grpc_metadata& header : std::span(metadata, count))
    headers.emplace(grpc::StringRefFromSlice(&header.key), grpc::StringRefFromSlice(&header.value));
  grpc::AuthMetadataProcessor::OutputMetadata ignored;
  const grpc::Status status =
      (*static_cast<Processor*>(processor))->Process(headers, nullptr, &ignored, &ignored);
  done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.error_code()),
       status.error_message().c_str());
}

class PlainCredentials final : public grpc::ServerCredentials {
 public:
  PlainCredentials() : ServerCredentials(grpc_insecure_server_credentials_create()) {}

  void SetAuthMetadataProcessor(const Processor& processor) override {
    grpc_server_credentials_set_auth_metadata_processor(
        c_creds(), {.process = RunProcessor,
                    .destroy = [](void* state) { delete static_cast<Processor*>(state); },
                    .state = new Processor(processor)});
  }
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> PlainServerCredentials() {
  return std::make_shared<PlainCredentials>();
}

}  // namespace opkiln
