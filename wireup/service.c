#include "wireup/service.h"

#include <stdlib.h>
#include <string.h>

void spawn_order_pack(const struct spawn_order *order, struct evbuffer *out)
{
    pack_u32(out, (uint32_t)order->program_count);
    for (size_t i = 0; i < order->program_count; i++) {
        const struct spawn_program *program = &order->programs[i];
        pack_words(out, &program->argv);
        pack_u32(out, program->count);
        pack_string(out, program->hosts);
        pack_string(out, program->directory);
        pack_string(out, program->path);
        pack_string(out, program->set);
        pack_words(out, &program->env.entries);
    }
    pack_words(out, &order->preputs);
}

void spawn_order_unpack(struct spawn_order *order, struct reader *in)
{
    order->program_count = unpack_count(in, 7 * sizeof(uint32_t));
    order->programs = xcalloc(order->program_count, sizeof *order->programs);
    for (size_t i = 0; i < order->program_count; i++) {
        struct spawn_program *program = &order->programs[i];
        unpack_words(in, &program->argv);
        program->count = unpack_u32(in);
        program->hosts = unpack_optional(in);
        program->directory = unpack_optional(in);
        program->path = unpack_optional(in);
        program->set = unpack_optional(in);
        unpack_words(in, &program->env.entries);
    }
    unpack_words(in, &order->preputs);
}

bool spawn_order_is_mpi(const struct spawn_order *order)
{
    for (size_t i = 0; i < order->preputs.count; i += 2) {
        if (strcmp(order->preputs.items[i], "PARENT_ROOT_PORT_NAME") == 0)
            return true;
    }
    return order->program_count && env_get(&order->programs[0].env, "OMPI_PARENT_PORT");
}

void spawn_order_clear(struct spawn_order *order)
{
    for (size_t i = 0; i < order->program_count; i++) {
        struct spawn_program *program = &order->programs[i];
        words_clear(&program->argv);
        free(program->hosts);
        free(program->directory);
        free(program->path);
        free(program->set);
        env_clear(&program->env);
    }
    free(order->programs);
    words_clear(&order->preputs);
    *order = (struct spawn_order){0};
}

void name_pack(const struct name *name, struct evbuffer *out)
{
    pack_string(out, name->key);
    pack_span(out, name->value);
    pack_u32(out, name->typed);
    pack_u32(out, name->scope);
    pack_u32(out, name->lifetime);
    pack_u32(out, name->publisher);
}

void name_unpack(struct name *name, struct reader *in)
{
    name->key = unpack_string(in);
    name->value = unpack_span(in);
    name->typed = unpack_u32(in);
    name->scope = unpack_below(in, NAME_SCOPES);
    name->lifetime = unpack_below(in, NAME_LIFETIMES);
    name->publisher = unpack_u32(in);
}

void lookup_pack(const struct lookup *lookup, struct evbuffer *out)
{
    pack_words(out, &lookup->keys);
    pack_u32(out, lookup->needed);
    pack_u64(out, lookup->timeout_ms);
}

void lookup_unpack(struct lookup *lookup, struct reader *in)
{
    unpack_words(in, &lookup->keys);
    lookup->needed = unpack_u32(in);
    lookup->timeout_ms = unpack_u64(in);
}
