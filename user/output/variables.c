#include "output/variables.h"

void variables_print(FILE *out, const variable_list *list, size_t frame)
{
    struct buffer value = {0};
    ARRAY_FOR_EACH (variable, *list) {
        if (variable->frame != frame)
            continue;
        buffer_clear(&value);
        variable_append_value(&value, variable);
        fprintf(out, "%*s%s = %s\n", frame == NO_FRAME ? 4 : 10, "", variable->name, value.data);
    }
    buffer_free(&value);
}

void variables_add_json(json_t *object, const variable_list *list, size_t frame)
{
    json_t *variables = json_array();
    ARRAY_FOR_EACH (variable, *list)
        if (variable->frame == frame)
            json_array_append_new(variables, json_pack("{ss ss? ss? ss?}", "name", variable->name,
                                                       "type", variable->type, "value",
                                                       variable->value, "note", variable->note));
    if (json_array_size(variables))
        json_object_set(object, frame == NO_FRAME ? "variables" : "locals", variables);
    json_decref(variables);
}
