#include "rule/rule_files.h"

#include <string.h>

int rule_files_add(struct rules *rules, const char *path, struct error *error)
{
    if (!rules->files)
        rules_add_built_in(rules);
    if (!path)
        return 0;
    struct buffer text = {0};
    int result = buffer_read_file(&text, path, MAX_RULES_FILE_SIZE);
    if (result == -EFBIG)
        error_set(error, "%s is over %d bytes; is it a file of rules?", path, MAX_RULES_FILE_SIZE);
    else if (result < 0)
        error_set(error, "cannot read the rules in %s: %s", path, strerror(-result));
    else
        result = rules_parse(rules, path, buffer_text(&text), text.size, error);
    buffer_free(&text);
    return result;
}
