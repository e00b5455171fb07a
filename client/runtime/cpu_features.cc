#include "client/runtime/cpu_features.h"

#include <sys/auxv.h>

#include <algorithm>
#include <initializer_list>

namespace opkiln::runtime {

bool CpuSupports(std::string_view feature) {
#ifdef __x86_64__
  // The builtin takes only literals. It also checks that the system saves the wide registers.
#define OPKILN_FEATURE(name) \
  if (feature == (name)) return __builtin_cpu_supports(name) != 0
  OPKILN_FEATURE("avx");
  OPKILN_FEATURE("avx2");
  OPKILN_FEATURE("avx512bf16");
  OPKILN_FEATURE("avx512bw");
  OPKILN_FEATURE("avx512cd");
  OPKILN_FEATURE("avx512dq");
  OPKILN_FEATURE("avx512f");
  OPKILN_FEATURE("avx512vl");
  OPKILN_FEATURE("bmi");
  OPKILN_FEATURE("bmi2");
  OPKILN_FEATURE("f16c");
  OPKILN_FEATURE("fma");
  OPKILN_FEATURE("lzcnt");
  OPKILN_FEATURE("movbe");
#undef OPKILN_FEATURE
#elif defined(__aarch64__)
  if (feature == "neon") return (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0;
#endif
  return false;
}

Result<std::string> HostTarget() {
  if (CpuSupports("neon")) return std::string("aarch64");
  const auto supports_all = [](std::initializer_list<std::string_view> features) {
    return std::ranges::all_of(features, CpuSupports);
  };
  if (!supports_all({"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"})) {
    return Status(StatusCode::kUnsupported,
                  "no target runs on this CPU: x86-64-v3 needs AVX2 and FMA, and aarch64 NEON");
  }
  if (!supports_all({"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}))
    return std::string("x86-64-v3");
  return std::string(CpuSupports("avx512bf16") ? "x86-64-v4-bf16" : "x86-64-v4");
}

}  // namespace opkiln::runtime
