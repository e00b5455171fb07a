#ifndef OPKILN_CLIENT_LIBRARY_C_TYPES_H_
#define OPKILN_CLIENT_LIBRARY_C_TYPES_H_

#include <stdint.h>

struct OpkilnTensor {
  void* data;             /* Aligned to one element. */
  const int64_t* shape;   /* May be null if the graph's shape is static. */
  const int64_t* strides; /* In elements. May be null unless the graph's strides are dynamic. */
};

struct OpkilnThreads {
  /* Calls `work` on ranges that cover [0, count) once, and returns when all have ended. */
  void (*parallel_for)(void* pool, int64_t count,
                       void (*work)(void* context, int64_t begin, int64_t end), void* context);
  void* pool;
  int count;
};

#endif /* OPKILN_CLIENT_LIBRARY_C_TYPES_H_ */
