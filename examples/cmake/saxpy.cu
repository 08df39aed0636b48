// Computes y = a*x + y on the GPU, and checks every element.
#include <cstdio>
#include <cstdlib>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

static void check(cudaError_t error, const char *problem) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "saxpy: %s: %s (error %d)\n", problem, cudaGetErrorString(error), error);
  std::exit(1);
}

int main() {
  cudaDeviceProp gpu;
  check(cudaGetDeviceProperties(&gpu, 0), "no GPU to run on");

  const int n = 1 << 20, block = 256;
  float *x, *y;
  check(cudaMallocManaged(&x, n * sizeof *x), "cannot allocate");
  check(cudaMallocManaged(&y, n * sizeof *y), "cannot allocate");
  for (int i = 0; i < n; i++) {
    x[i] = i;
    y[i] = 1;
  }

  saxpy<<<(n + block - 1) / block, block>>>(n, 2, x, y);
  check(cudaGetLastError(), "cannot launch the kernel");
  check(cudaDeviceSynchronize(), "the kernel failed");

  // Whole numbers of this size are exact as floats.
  for (int i = 0; i < n; i++) {
    if (y[i] != 2 * i + 1) {
      std::fprintf(stderr, "saxpy: y[%d] is %.0f, not %d\n", i, y[i], 2 * i + 1);
      return 1;
    }
  }
  std::printf("%s: all %d results are right, the last is %.0f\n", gpu.name, n, y[n - 1]);
}
