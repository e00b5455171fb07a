#include "compiler/target/target.h"

#include <utility>

#include "abi/gpu_features.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace opkiln {
namespace {

constexpr int64_t kKiB = 1024;

Target Avx2() {
  return {.name = "x86-64-v3",
          .triple = "x86_64-unknown-linux-gnu",
          .processor = "x86-64-v3",
          .features = {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"},
          .vector_bytes = 32,
          .vector_registers = 16,
          .has_masked_loads = true,
          .has_streaming_stores = true,
          .has_i16_pairs = true,
          .l1_bytes = 32 * kKiB,
          .l2_bytes = 256 * kKiB,
          .last_level_bytes = 24 * kKiB * kKiB};
}

Target Avx512() {
  Target target = Avx2();
  target.name = target.processor = "x86-64-v4";
  target.features.insert(target.features.end(),
                         {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"});
  target.vector_bytes = 64;
  target.vector_registers = 32;
  target.has_mask_registers = true;
  target.has_scale = true;
  target.l2_bytes = 1024 * kKiB;
  return target;
}

Target Avx512Bf16() {
  Target target = Avx512();
  target.name = "x86-64-v4-bf16";
  target.llvm_features = "+avx512bf16";
  target.features.emplace_back("avx512bf16");
  target.has_bf16_pairs = true;
  return target;
}

// ARMv8.0-A. It has no streaming stores, since its cores detect a stream of writes by themselves.
Target Neon() {
  return {.name = "aarch64",
          .triple = "aarch64-unknown-linux-gnu",
          .processor = "generic",
          .features = {"neon"},
          .vector_bytes = 16,
          .vector_registers = 32,
          .has_nan_extremes = true,
          .l1_bytes = 32 * kKiB,
          .l2_bytes = 256 * kKiB,
          .last_level_bytes = 24 * kKiB * kKiB};
}

Target Gpu(const std::string& name, std::vector<std::string> features, int processors) {
  return {.name = name,
          .triple = "nvptx64-nvidia-cuda",
          .processor = name,
          // PTX 8.1, of CUDA 12.1, is the first to allow a kernel more than 512 pointers.
          .llvm_features = "+ptx81",
          .features = std::move(features),
          .vector_bytes = 16,
          .has_assembler = true,
          .processors = processors};
}

Target Ascend(std::string name, int cores) {
  return {.name = std::move(name), .processors = cores};
}

}  // namespace

const std::vector<Target>& AllTargets() {
  static const auto* const targets =
      new std::vector<Target>{Avx2(),
                              Avx512(),
                              Avx512Bf16(),
                              Neon(),
                              Gpu("sm_80", {"sm_80"}, 108),
                              Gpu("sm_90", {"sm_90", std::string(abi::kGpuEarlyStart)}, 132),
                              Ascend("ascend-910b", 48),
                              Ascend("ascend-910b3", 40)};
  return *targets;
}

absl::StatusOr<Target> FindTarget(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Target& target : AllTargets()) {
    if (target.name == name) return target;
    known.push_back(target.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown target '", absl::CHexEscape(name.substr(0, 64)), "'; the targets are ",
                   absl::StrJoin(known, ", ")));
}

}  // namespace opkiln
