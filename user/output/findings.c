#include "output/findings.h"

#include <string.h>

#include "output/fit.h"
#include "output/output.h"

#define SHARE_WIDTH 15
#define INDENT (SHARE_WIDTH + 2)
/* Longer lines are hard to read. */
#define WIDEST_TEXT 100

static struct amount_text share_text(const struct finding *finding)
{
    static const char *const words[] = {
        [SHARE_MEASURED] = "", [SHARE_AT_LEAST] = "at least ", [SHARE_AT_MOST] = "at most "};
    struct amount_text share = {"unknown"};
    if (finding->bound != SHARE_UNKNOWN)
        snprintf(share.text, sizeof(share.text), "%s%.1f%%", words[finding->bound],
                 100 * finding->share);
    return share;
}

/* On a terminal it breaks lines between words. In a file, a text stays one line for grep. */
static void print_paragraph(FILE *out, const char *label, const char *text)
{
    size_t room = fit_room(out, INDENT), used = 0;
    if (room != SIZE_MAX)
        room = MIN(room, WIDEST_TEXT);
    fprintf(out, "%*s  ", SHARE_WIDTH, label);
    while (*text) {
        size_t size = strcspn(text, " "), width = fit_width(text, size);
        if (used && used + 1 + width > room) {
            fprintf(out, "\n%*s", INDENT, "");
            used = 0;
        }
        fprintf(out, "%s%.*s", used ? " " : "", (int)size, text);
        used += (used > 0) + width;
        text += size + (text[size] == ' ');
    }
    fputc('\n', out);
}

void findings_print(FILE *out, const finding_list *findings)
{
    if (findings->count)
        fputs("\nWhat to change, by share of the time:\n", out);
    ARRAY_FOR_EACH (finding, *findings) {
        fprintf(out, "%*s  %s (%s)\n", SHARE_WIDTH, share_text(finding).text, finding->title,
                finding->id);
        print_paragraph(out, "evidence:", finding->evidence);
        print_paragraph(out, "remedy:", finding->remedy);
    }
}

json_t *findings_json(const finding_list *findings)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH (finding, *findings) {
        bool is_known = finding->bound != SHARE_UNKNOWN;
        json_array_append_new(list,
                              json_pack("{ss ss so so ss ss ss ss ss?}", "id", finding->id, "title",
                                        finding->title, "share",
                                        is_known ? json_real(finding->share) : json_null(), "ns",
                                        finding->ns ? json_integer(finding->ns) : json_null(),
                                        "bound", share_bound_name(finding->bound), "share_text",
                                        share_text(finding).text, "evidence", finding->evidence,
                                        "remedy", finding->remedy, "search", finding->search));
    }
    return list;
}
