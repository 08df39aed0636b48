#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Fills counts[256]. Returns NULL, or CUDA's description of what went wrong.
const char *histogram_count(const unsigned char *data, size_t size, unsigned long long *counts);

// Returns the number of GPUs that CUDA can use.
int histogram_gpus(void);

#ifdef __cplusplus
}
#endif
