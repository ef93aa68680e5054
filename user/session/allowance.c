#include "session/allowance.h"

#include "base/hash.h"
#include "base/text.h"

#define MOST_MB 65536

struct allowance_share {
    UT_hash_handle hh;
    uint64_t lineage;
    size_t bytes;
};

int allowance_init(struct allowance *allowance, size_t default_mb, struct error *error)
{
    const char *text = getenv("PHPPERF_PROFILE_MB");
    long megabytes = (long)default_mb;
    if (text && !text_to_long(text, 1, MOST_MB, &megabytes))
        return FAIL(error, EINVAL, "PHPPERF_PROFILE_MB must be a number from 1 to %d", MOST_MB);
    *allowance = (struct allowance){(size_t)megabytes << 20};
    return 0;
}

void allowance_clear(struct allowance *allowance)
{
    HASH_RELEASE_ALL(allowance->shares, free);
}

static struct allowance_share *find(const struct allowance *allowance, uint64_t lineage)
{
    struct allowance_share *share;
    HASH_FIND(hh, allowance->shares, &lineage, sizeof(lineage), share);
    return share;
}

bool allowance_has_room(const struct allowance *allowance, const struct profile *profile,
                        uint64_t lineage)
{
    const struct allowance_share *share = find(allowance, lineage);
    size_t used = (symbols_bytes(profile->symbols) + profile->entries.bytes) +
                  HASH_COUNT(allowance->shares) * sizeof(*share);
    return used + (share ? share->bytes : 0) < allowance->limit;
}

void allowance_charge(struct allowance *allowance, uint64_t lineage, size_t bytes)
{
    if (!bytes)
        return;
    struct allowance_share *share = find(allowance, lineage);
    if (!share) {
        share = xcalloc(1, sizeof(*share));
        share->lineage = lineage;
        HASH_ADD(hh, allowance->shares, lineage, sizeof(lineage), share);
    }
    share->bytes += bytes;
}
