# make && ./primes
primes: primes.o
	$(NVCC) -o $@ $^

%.o: %.cu
	$(NVCC) -O2 -c -o $@ $<

.PHONY: clean
clean:
	$(RM) primes *.o .gogpu.stamp*

include gogpu.mk
