#include "client/runtime/cores.h"

#include <dlfcn.h>
#include <strings.h>

#include <cstdlib>
#include <cstring>
#include <vector>

namespace opkiln::runtime {
namespace {

// OpenMP made its places from the mask that the process had before any thread was bound.
void AddPlaces(void* openmp, CoreMask& mask) {
  const auto count_places = reinterpret_cast<int (*)()>(dlsym(openmp, "omp_get_num_places"));
  const auto count_cores = reinterpret_cast<int (*)(int)>(dlsym(openmp, "omp_get_place_num_procs"));
  const auto list_cores =
      reinterpret_cast<void (*)(int, int*)>(dlsym(openmp, "omp_get_place_proc_ids"));
  if (count_places == nullptr || count_cores == nullptr || list_cores == nullptr) return;
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> cores(count_cores(place));
    list_cores(place, cores.data());
    for (const int core : cores) CPU_SET_S(core, sizeof mask, mask.data());
  }
}

}  // namespace

bool IsOpenMpBindingOn() {
  if (const char* setting = std::getenv("OMP_PROC_BIND")) return strcasecmp(setting, "false") != 0;
  return std::getenv("OMP_PLACES") != nullptr || std::getenv("GOMP_CPU_AFFINITY") != nullptr ||
         std::getenv("KMP_AFFINITY") != nullptr;
}

CoreMask AllCores() {
  CoreMask mask;
  std::memset(mask.data(), 0xFF, sizeof mask);
  return mask;
}

CoreMask UsableCores() {
  CoreMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  if (!IsOpenMpBindingOn()) return mask;
  AddPlaces(RTLD_DEFAULT, mask);
  // Python loads libraries without making their symbols global.
  for (const char* name : {"libgomp.so.1", "libiomp5.so", "libomp.so"}) {
    if (void* const openmp = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
      AddPlaces(openmp, mask);
      dlclose(openmp);
    }
  }
  return mask;
}

}  // namespace opkiln::runtime
