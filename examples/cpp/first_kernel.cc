// Compiles a graph through the service and runs it on this program's own memory.

#include <array>
#include <iostream>

#include "client/client.h"
#include "client/runtime/thread_pool.h"

int main() {
  const opkiln::client::Client client;  // $OPKILN_SERVER, or a private server that starts itself.
  const auto kernel = client.Load(opkiln::client::GraphSource(R"(
      input x: f32[2, 3]
      output norm = sqrt(reduce_sum(x * x, axes=[1])))"));
  if (!kernel.ok()) {
    std::cerr << kernel.status() << '\n';
    return 1;
  }

  std::array<float, 6> x = {1, 2, 2, 2, 3, 6};
  std::array<float, 2> norm{};
  const std::array<int64_t, 2> x_shape = {2, 3};
  const std::array<int64_t, 1> norm_shape = {2};

  opkiln::runtime::ThreadPool pool;
  const absl::Status status = kernel->Launch(
      {{x.data(), opkiln::DType::kF32, x_shape}, {norm.data(), opkiln::DType::kF32, norm_shape}},
      &pool);
  if (!status.ok()) {
    std::cerr << status << '\n';
    return 1;
  }
  std::cout << norm[0] << ' ' << norm[1] << '\n';  // 3 7
}
