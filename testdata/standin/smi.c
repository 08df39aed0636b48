// A stand-in for nvidia-smi: --query-gpu=... with --format=csv,noheader, -L, and the table's first line.
#include "standin.h"

static void print_field(const struct gpu *gpu, const char *field) {
	int full = !has(gpu, "jetson");
	if (!strcmp(field, "name")) printf("%s", gpu->name);
	else if (!strcmp(field, "driver_version")) printf("%s", driver_version());
	else if (!strcmp(field, "compute_cap") && full) printf("%d.%d", gpu->major, gpu->minor);
	else if (!strcmp(field, "uuid") && full) printf("%s", gpu->uuid);
	else if (!strcmp(field, "compute_mode")) printf(has(gpu, "exclusive") ? "Exclusive_Process" : "Default");
	else if (!strcmp(field, "mig.mode.current") && has(gpu, "mig")) printf("Enabled");
	else printf("[N/A]");
}

static int query(const char *fields) {
	char *rest = strdup(fields);
	for (char *field; (field = strsep(&rest, ","));) {
		if (strlen(field) > 4 && strstr(setting("STANDIN_SMI_LACKS", ""), field)) {
			printf("Field \"%s\" is not a valid field to query.\n\n", field);
			return 2;
		}
	}
	for (int i = 0; i < gpu_count; i++) {
		rest = strdup(fields);
		for (char *field; (field = strsep(&rest, ","));) {
			print_field(&gpus[i], field);
			printf(rest ? ", " : "\n");
		}
	}
	return 0;
}

static void list(void) {
	for (int i = 0; i < gpu_count; i++) {
		printf("GPU %d: %s (UUID: %s)\n", i, gpus[i].name, gpus[i].uuid);
		if (has(&gpus[i], "mig")) printf("  MIG 1g.5gb      Device  0: (UUID: MIG%s)\n", gpus[i].uuid + 3);
	}
}

int main(int argc, char **argv) {
	ENTER("nvidia-smi");
	if (*setting("STANDIN_SMI_ERROR", "")) return puts(getenv("STANDIN_SMI_ERROR")), 9;
	if (!gpu_count) return puts("No devices were found"), 6;
	if (argc > 1 && !strncmp(argv[1], "--query-gpu=", 12)) return query(argv[1] + 12);
	if (argc > 1 && !strcmp(argv[1], "-L")) return list(), 0;
	printf("| NVIDIA-SMI %s    Driver Version: %s    CUDA Version: %s     |\n", driver_version(), driver_version(), setting("STANDIN_CUDA", "13.0"));
	return 0;
}
