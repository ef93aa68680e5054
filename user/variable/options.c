#include "variable/options.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "rule/functions.h"
#include "rule/paths.h"
#include "symbol/labels.h"

#define MAX_TYPED_BYTES 1024
#define FORMS                                                                                      \
    "write '$global', 'App::$static', 'handle():$local' or 'App::run():$this->id', in single "     \
    "quotes so that the shell keeps the $"

static bool cut_ending(char *text, const char *ending)
{
    bool is_there = text_ends_with(text, ending);
    if (is_there)
        text[strlen(text) - strlen(ending)] = '\0';
    return is_there;
}

/* `owner` is what comes before the '$', in lower case. */
static bool parse_owner(char *owner, struct asked_variable *asked)
{
    if (!*owner) {
        asked->scope = SCOPE_GLOBAL;
        return true;
    }
    owner += *owner == '\\';
    if (cut_ending(owner, "::")) {
        asked->scope = SCOPE_STATIC;
        asked->class_name = path_named_step(STEP_KEY, owner, strlen(owner));
        return rule_is_php_name(owner);
    }
    if (!cut_ending(owner, "():"))
        return false;
    char *colons = strstr(owner, "::"), *name = colons ? colons + 2 : owner;
    if (colons)
        *colons = '\0';
    if (!rule_is_php_name(owner) || !rule_is_php_name(name))
        return false;
    asked->scope = SCOPE_LOCAL;
    asked->function = FUNCTION_KEY(colons ? rule_name_hash(owner) : 0, rule_name_hash(name));
    return true;
}

/* From PHP 8.1, $GLOBALS is only a way of writing. */
static void see_through_globals(struct asked_variable *asked)
{
    struct value_path *path = &asked->path;
    asked->name = path->steps[0];
    memmove(path->steps, path->steps + 1, --path->step_count * sizeof(*path->steps));
}

static int parse(const char *text, struct asked_variable *asked, struct error *error)
{
    const char *dollar = text + strcspn(text, "$"), *rest = dollar + !!*dollar;
    size_t size = path_word_size(rest);
    char *owner = xmemdup(text, dollar - text);
    bool is_ascii = isascii(rest[size]);
    for (char *at = owner; *at; at++) {
        is_ascii &= isascii(*at);
        *at = (char)tolower((unsigned char)*at);
    }
    bool has_owner = parse_owner(owner, asked);
    free(owner);
    if (!is_ascii)
        return FAIL(error, EINVAL, "names and quotes must be ASCII");
    if (memmem(text, dollar - text, "\\\\", 2))
        return FAIL(error, EINVAL, "write one backslash between the parts of a name");
    if (*dollar && text[strcspn(text, "{$")] == '{')
        return FAIL(error, EINVAL,
                    "only a named function can be asked for; 'phpperf oneshot --locals' shows a "
                    "closure's variables, and those of the main script are globals: '$name'");
    if (!has_owner || !size || isdigit((unsigned char)*rest))
        return FAIL(error, EINVAL, FORMS);
    asked->name = path_named_step(STEP_KEY, rest, size);
    rest += size;
    int result = path_parse_steps(&rest, true, &asked->path, error);
    if (result == -E2BIG)
        return FAIL(error, E2BIG, "a path has at most %d properties and keys", MAX_PATH_STEPS);
    /* The shell takes the quotes of '$a['key']'. */
    if (result < 0 && *rest == '[' && (isalpha((unsigned char)rest[1]) || rest[1] == '_'))
        return FAIL(error, EINVAL,
                    "a key needs quotes, of the kind that the shell leaves: '$name[\"key\"]'");
    if (result < 0)
        return result;
    if (*rest)
        return FAIL(error, EINVAL, "only ->name, [0] or ['key'] may follow a variable, not '%s'",
                    rest);
    if (path_skip_word(&dollar, "$this")) {
        if (asked->scope != SCOPE_LOCAL)
            return FAIL(error, EINVAL, "name the method that has this $this: 'App::run():$this'");
        asked->scope = SCOPE_THIS;
    } else if (asked->scope == SCOPE_GLOBAL && path_skip_word(&dollar, "$GLOBALS")) {
        if (*dollar != '[')
            return FAIL(error, EINVAL, "name one global, such as '$argv'");
        see_through_globals(asked);
    }
    return 0;
}

static int add(struct variable_options *options, const char *text, struct error *error)
{
    if (strlen(text) > MAX_TYPED_BYTES || !text_is_clean(text, strlen(text)))
        return FAIL(error, EINVAL, "a variable is one line of text, of at most %d bytes",
                    MAX_TYPED_BYTES);
    for (size_t i = 0; i < options->count; i++)
        if (!strcmp(options->names[i], text))
            return 0;
    if (options->count == MAX_ASKED_VARIABLES)
        return FAIL(error, E2BIG, "a run reads at most %d variables", MAX_ASKED_VARIABLES);
    struct asked_variable asked = {0};
    int result = parse(text, &asked, error);
    if (result < 0) {
        error_prefix(error, "'%.200s' is no variable", text);
        return result;
    }
    options->asked[options->count] = asked;
    options->names[options->count++] = xstrdup(text);
    return 0;
}

int variable_options_add(struct variable_options *options, const char *text, struct error *error)
{
    char *copy = xstrdup(text);
    int result = add(options, label_trim(copy), error);
    free(copy);
    return result;
}

void variable_options_free(struct variable_options *options)
{
    while (options->count)
        free(options->names[--options->count]);
}
