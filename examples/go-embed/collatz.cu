// Sets steps[i] to the number of Collatz steps that take i+1 down to 1.
extern "C" __global__ void collatz(unsigned *steps, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  unsigned taken = 0;
  for (unsigned long long n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) taken++;
  steps[i] = taken;
}
