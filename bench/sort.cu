// A template-heavy file, as real ones are: radix sorts of three key types.
#include <cub/device/device_radix_sort.cuh>

template <typename Key>
cudaError_t sortPairs(void *scratch, size_t &bytes, cub::DoubleBuffer<Key> &keys, cub::DoubleBuffer<int> &values, int count) {
  return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, count);
}

template cudaError_t sortPairs<int>(void *, size_t &, cub::DoubleBuffer<int> &, cub::DoubleBuffer<int> &, int);
template cudaError_t sortPairs<float>(void *, size_t &, cub::DoubleBuffer<float> &, cub::DoubleBuffer<int> &, int);
template cudaError_t sortPairs<double>(void *, size_t &, cub::DoubleBuffer<double> &, cub::DoubleBuffer<int> &, int);
