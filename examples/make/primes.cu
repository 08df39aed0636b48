// Counts the primes below a million on the GPU, and checks the count on the CPU.
#include <cstdio>
#include <cstdlib>

__host__ __device__ bool is_prime(int n) {
  for (int divisor = 2; divisor * divisor <= n; divisor++) {
    if (n % divisor == 0) return false;
  }
  return n >= 2;
}

__global__ void count_primes(int limit, int *count) {
  int n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n < limit && is_prime(n)) atomicAdd(count, 1);
}

static void check(cudaError_t error, const char *problem) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "primes: %s: %s (error %d)\n", problem, cudaGetErrorString(error), error);
  std::exit(1);
}

int main() {
  cudaDeviceProp gpu;
  check(cudaGetDeviceProperties(&gpu, 0), "no GPU to run on");

  const int limit = 1000000, block = 256;
  int *count;
  check(cudaMallocManaged(&count, sizeof *count), "cannot allocate");
  *count = 0;
  count_primes<<<(limit + block - 1) / block, block>>>(limit, count);
  check(cudaGetLastError(), "cannot launch the kernel");
  check(cudaDeviceSynchronize(), "the kernel failed");

  int expected = 0;
  for (int n = 0; n < limit; n++) expected += is_prime(n);
  if (*count != expected) {
    std::fprintf(stderr, "primes: the GPU counted %d, and the CPU %d\n", *count, expected);
    return 1;
  }
  std::printf("%s: %d primes below %d, as on the CPU\n", gpu.name, *count, limit);
}
