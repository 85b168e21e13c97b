/* A rail is a stack of layers: hooks, over libfabric at the bottom. See rollcall-multirail(3).
 * The library calls into a stack from one thread at a time. */
#ifndef ROLLCALL_MULTIRAIL_HOOK_H
#define ROLLCALL_MULTIRAIL_HOOK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum multirail_verb {
    MULTIRAIL_SEND,
    MULTIRAIL_RECEIVE,
    MULTIRAIL_READ,
    MULTIRAIL_WRITE,
};

/* What peers may do to pinned memory. */
enum multirail_access {
    MULTIRAIL_PRIVATE,
    MULTIRAIL_READABLE,
    MULTIRAIL_WRITABLE,
};

/* How peers name pinned memory. */
struct multirail_remote {
    uint64_t key;
    uint64_t address;
};

struct multirail_pin {
    void *base;
    size_t size;
    enum multirail_access access;
    /* Filled in by the bottom layer. */
    void *registration;
    struct multirail_remote remote;
};

struct multirail_operation {
    void *reserved[8]; /* the provider's: a struct fi_context2 */
    enum multirail_verb verb;
    int peer; /* -1 for a receive */
    void *data;
    size_t size;                     /* a receive's shrinks to what arrived */
    const struct multirail_pin *pin; /* covers the data */
    struct multirail_remote remote;  /* of a read or write */
    int result;                      /* once reaped: 0 or a negative errno */
};

struct multirail_layer;

/* An operation that is NULL falls through to the layer below. */
struct multirail_layer_ops {
    /* -EAGAIN: the rail is busy, and the library will try again. */
    int (*post)(struct multirail_layer *layer, struct multirail_operation *operation);
    /* Drives the rail once. Returns how many operations have ended, in any order. */
    int (*reap)(struct multirail_layer *layer, struct multirail_operation **ended, int capacity);
    /* Returns a descriptor that is readable when reap has work; -EAGAIN if it has work now;
     * -ENOTSUP if the only way to know is to ask again. */
    int (*arm)(struct multirail_layer *layer);
    int (*pin)(struct multirail_layer *layer, struct multirail_pin *pin);
    void (*unpin)(struct multirail_layer *layer, struct multirail_pin *pin);
    /* Frees this layer alone. Operations that have not ended never will. Required. */
    void (*destroy)(struct multirail_layer *layer);
};

struct multirail_layer {
    const struct multirail_layer_ops *ops;
    /* Filled in by the library. */
    struct multirail_layer *below;
    const char *interface;
    int rank;
    int rail;
};

/* What a hook's shared object defines. It is called for each rail; NULL is a failure. */
struct multirail_layer *multirail_hook_create(void);

/* Calls an operation of a layer, or of the nearest one below it that has that operation. */
#define MULTIRAIL_CALL(layer, operation, ...)                                                      \
    __extension__({                                                                                \
        struct multirail_layer *multirail_callee = (layer);                                        \
        while (!multirail_callee->ops->operation)                                                  \
            multirail_callee = multirail_callee->below;                                            \
        multirail_callee->ops->operation(multirail_callee, ##__VA_ARGS__);                         \
    })

#ifdef __cplusplus
}
#endif

#endif
