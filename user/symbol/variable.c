#include "symbol/variable.h"

#include <string.h>

void variable_append_value(struct buffer *out, const struct variable *variable)
{
    buffer_append_text(out, variable->value ?: "");
    if (variable->note)
        buffer_printf(out, "%s[%s]", variable->value ? " " : "", variable->note);
}

int variable_compare(const struct variable *a, const struct variable *b)
{
    int order = ORDER(a->frame, b->frame) ?: strcmp(a->name, b->name);
    order = order ?: strcmp(a->value ?: "", b->value ?: "");
    return order ?: strcmp(a->note ?: "", b->note ?: "");
}

void variable_free(struct variable *variable)
{
    free(variable->name);
    free(variable->value);
}

int variable_list_compare(const variable_list *a, const variable_list *b)
{
    int order = ORDER(a->count, b->count);
    for (size_t i = 0; !order && i < a->count; i++)
        order = variable_compare(&a->items[i], &b->items[i]);
    return order;
}

void variable_list_free(variable_list *list)
{
    ARRAY_FOR_EACH (variable, *list)
        variable_free(variable);
    ARRAY_FREE(*list);
}
