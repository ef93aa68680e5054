/* Named variables for fake_php.h's frames, and a reading of them. */
#pragma once

#include "bpf/walker/walk.h"
#include "fake_values.h"
#include "variable/variables.h"

/* Gives it the header of something that is in use. */
static inline struct fake_value fake_live(const struct fake_php *php, struct fake_value value)
{
    const struct php_layout *layout = &php->layout;
    PUT(uint32_t, value.address, 0, 1);
    PUT(uint32_t, value.address, layout->string_type_info, value.type);
    if (value.type == layout->is_array)
        PUT(uint32_t, value.address, layout->array_count,
            fake_number_at(value.address, layout->array_used));
    return value;
}

/* Enters a function with these variables, whose names spaces part. Returns its frame. */
static inline char *fake_enter_with(struct fake_php *php, const char *name, const char *names,
                                    const struct fake_value *values)
{
    const struct php_layout *layout = &php->layout;
    size_t count = 1;
    for (const char *at = names; *at; at++)
        count += *at == ' ';
    char *func = fake_function(php, name, "/a"), *list = fake_allocate(php, 8 * count);
    char *frame = fake_enter(php, fake_allocate(php, 96 + 16 * count), func, 1);
    char *copy = xstrdup(names), *rest = copy;
    for (size_t i = 0; i < count; i++) {
        PUT(char *, list, 8 * i, fake_string(php, strsep(&rest, " ")));
        fake_store(php, fake_slot(php, frame, i), values[i]);
    }
    free(copy);
    PUT(char *, func, layout->func_vars, list);
    PUT(uint32_t, func, layout->func_last_var, count);
    PUT(char *, func, layout->func_refcount, list); /* not from opcache */
    return frame;
}

/*
 * "name = value;" for each, in php->text. With `in_register`, as a tick finds them while the CPU
 * has that in a register.
 */
static inline const char *fake_read(struct fake_php *php, const struct variable_options *options,
                                    const void *in_register)
{
    struct variables *variables = variables_new(options);
    struct value_layout values = php_layout_of_values(&php->layout);
    struct variable_layout layout = php_layout_of_variables(&php->layout);
    struct outside_thread thread = {.pid = getpid(),
                                    .tid = getpid(),
                                    .process = &php->process,
                                    .engine = &php->engine,
                                    .value_layout = &values,
                                    .variable_layout = &layout};
    struct config config = php->config;
    config.flags |= CONFIG_VARIABLES;
    outside_want_variables(php->outside, variables_plan(variables));
    struct sample_record *sample;
    if (outside_walk(php->outside, &config, &thread, &sample) < 0)
        abort();
    if (in_register) {
        sample->header.flags = 0;
        ((struct walk *)php->outside)->registers[REGISTER_FIRST_ARGUMENT] = (uintptr_t)in_register;
        outside_read_variables(php->outside);
    }
    variables_take(variables, outside_variables(php->outside), sample, &php->layout);
    variables_add_labels(variables, php->symbols, 0);
    variable_list list = variables_list(variables);
    buffer_clear(&php->text);
    ARRAY_FOR_EACH (variable, list) {
        buffer_printf(&php->text, "%s = ", variable->name);
        variable_append_value(&php->text, variable);
        buffer_append_text(&php->text, ";");
    }
    variable_list_free(&list);
    variables_free(variables);
    return buffer_text(&php->text);
}
