// A stand-in for libnvidia-ml.so.1.
#include "standin.h"

enum { NOT_SUPPORTED = 3, NO_PERMISSION = 4 };

static struct gpu instances[9];

int nvmlInit_v2(void) {
	// Real ones print on stdout too: the stub has a long warning.
	printf("stand-in NVML");
	fflush(stdout);
	return enter("nvmlInit");
}

int nvmlShutdown(void) { return enter("nvmlShutdown"); }

int nvmlDeviceGetCount_v2(unsigned *count) {
	*count = gpu_count;
	return enter("nvmlDeviceGetCount");
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu) {
	ENTER("nvmlDeviceGetHandleByIndex");
	*gpu = &gpus[index];
	return has(*gpu, "denied") ? NO_PERMISSION : 0;
}

int nvmlDeviceGetName(struct gpu *gpu, char *name, unsigned size) {
	snprintf(name, size, "%s", gpu->name);
	return enter("nvmlDeviceGetName");
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
	snprintf(version, size, "%s", driver_version());
	return enter("nvmlSystemGetDriverVersion");
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *uuid, unsigned size) {
	if (has(gpu, "jetson")) return NOT_SUPPORTED;
	snprintf(uuid, size, "%s", gpu->uuid);
	return 0;
}

#ifndef STANDIN_OLD
int nvmlSystemGetCudaDriverVersion_v2(int *version) {
	*version = cuda_version();
	return enter("nvmlSystemGetCudaDriverVersion");
}

int nvmlDeviceGetCudaComputeCapability(struct gpu *gpu, int *major, int *minor) {
	if (has(gpu, "jetson")) return NOT_SUPPORTED;
	*major = gpu->major, *minor = gpu->minor;
	return 0;
}

int nvmlDeviceGetComputeMode(struct gpu *gpu, int *mode) {
	*mode = has(gpu, "exclusive") ? 3 : 0;
	return 0;
}

int nvmlDeviceGetMigMode(struct gpu *gpu, unsigned *current, unsigned *pending) {
	*current = *pending = has(gpu, "mig");
	return *current ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(struct gpu *gpu, unsigned *count) {
	*count = 1;
	return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(struct gpu *gpu, unsigned index, struct gpu **instance) {
	ENTER("nvmlDeviceGetMigDeviceHandleByIndex");
	*instance = &instances[gpu - gpus];
	**instance = *gpu;
	memcpy((*instance)->uuid, "MIG", 3);
	return 0;
}
#endif
