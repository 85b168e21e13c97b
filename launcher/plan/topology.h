/* A host's CPUs and GPUs, and what topology.so, the only code that links hwloc, offers. */
#ifndef LAUNCHER_PLAN_TOPOLOGY_H
#define LAUNCHER_PLAN_TOPOLOGY_H

#include "launcher/plan/taken.h"
#include "launcher/request/placement.h"

/* A hardware thread. */
struct cpu {
    uint32_t number; /* the kernel's */
    uint32_t memory; /* the kernel's number for its NUMA node */
    /* Which core, cache or socket it is in. CPUs of one object are neighbours in the list. */
    uint32_t objects[LEVELS];
};

enum gpu_vendor {
    GPU_NVIDIA,
    GPU_AMD,
    GPU_INTEL,
    GPU_VENDORS
};

struct gpu {
    enum gpu_vendor vendor;
    struct rankset near; /* CPU numbers */
};

/* Only the CPUs that this process may use, in the order of the hardware. GPUs are in bus order. */
struct topology {
    struct cpu *cpus;
    size_t cpu_count;
    struct gpu *gpus;
    size_t gpu_count;
    struct rankset memory; /* the NUMA nodes that it may use, with or without CPUs */
    struct taken taken;    /* the module leaves this alone */
};

struct topology_module {
    /* If the ranks are only `imagined`, a topology from HWLOC_XMLFILE or HWLOC_SYNTHETIC is taken
     * as it is, and not cut down to the CPUs that we have. */
    int (*load)(struct topology *topology, bool with_gpus, bool imagined, struct error *error);
    void (*clear)(struct topology *topology);
    /* Writes all that hwloc can find, as its XML. */
    bool (*save)(const char *path);
};

static inline bool topology_starts_object(const struct topology *topology, size_t cpu,
                                          enum level level)
{
    return cpu == 0 || topology->cpus[cpu].objects[level] != topology->cpus[cpu - 1].objects[level];
}

static inline size_t topology_count(const struct topology *topology, enum level level)
{
    size_t count = 0;
    for (size_t cpu = 0; cpu < topology->cpu_count; cpu++)
        count += topology_starts_object(topology, cpu, level);
    return count;
}

#endif
