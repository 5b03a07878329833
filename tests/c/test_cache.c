/* Random operations on the cache, beside a plain model of one: a time of last use for each key. */
#include "kernel/cache.h"

#include "check.h"

enum { KEYS = 24, STEPS = 3000 };

typedef struct {
    int last_use[KEYS];       /* 0 if absent */
    int column[KEYS], length; /* which of the first columns the rows still have */
} model;

static void use(fsvm_cache *cache, model *m, int key, int now, int slab_length)
{
    float *row = fsvm_cache_find(cache, key);
    CHECK(!row == !m->last_use[key]);
    if (!row) {
        const int capacity = slab_length / m->length;
        int held = 0, oldest = -1;
        for (int k = 0; k < KEYS; k++) {
            held += m->last_use[k] > 0;
            if (m->last_use[k] && (oldest < 0 || m->last_use[k] < m->last_use[oldest]))
                oldest = k;
        }
        row = fsvm_cache_claim(cache, key);
        if (!CHECK(!row == (capacity == 0)) || !row)
            return;
        if (held == capacity)
            m->last_use[oldest] = 0;
        for (int j = 0; j < m->length; j++)
            row[j] = (float)(100 * key + m->column[j]);
    }
    m->last_use[key] = now;
}

static void drop_a_column(fsvm_cache *cache, model *m, int gone)
{
    fsvm_index kept[KEYS];
    m->length--;
    for (int j = 0; j < m->length; j++) {
        kept[j] = j + (j >= gone);
        m->column[j] = m->column[kept[j]];
    }
    CHECK(fsvm_cache_compact(cache, kept, m->length, check_team(2)) == FSVM_OK);
}

static void follows_the_model(int slab_length)
{
    fsvm_arena arena = {0};
    fsvm_cache cache;
    fsvm_random random = {1};
    model m = {.length = KEYS};
    for (int j = 0; j < KEYS; j++)
        m.column[j] = j;
    fsvm_cache_init(&cache, KEYS, slab_length * sizeof(float), &arena);
    for (int now = 1; now <= STEPS; now++) {
        const int key = (int)fsvm_random_below(&random, KEYS);
        if (now % 150 == 0) {
            drop_a_column(&cache, &m, key % m.length);
        } else if (now % 7 == 0) {
            fsvm_cache_drop(&cache, key);
            m.last_use[key] = 0;
        } else {
            use(&cache, &m, key, now, slab_length);
        }
        for (int k = 0; k < KEYS; k++) {
            const float *row = fsvm_cache_peek(&cache, k);
            CHECK(!row == !m.last_use[k]);
            for (int j = 0; row && j < m.length; j++)
                CHECK(row[j] == 100 * k + m.column[j]);
        }
    }
    fsvm_cache_clear(&cache, KEYS);
    for (int k = 0; k < KEYS; k++)
        CHECK(!fsvm_cache_peek(&cache, k));
    fsvm_arena_release(&arena);
}

/* Rows this long are moved by several threads, within one slab. */
static void compacts_long_rows(int step)
{
    enum { LENGTH = 3000, ROWS = 400 };
    fsvm_arena arena = {0};
    fsvm_cache cache;
    fsvm_cache_init(&cache, LENGTH, sizeof(float) * LENGTH * ROWS, &arena);
    for (int key = 0; key < ROWS; key++) {
        float *row = fsvm_cache_claim(&cache, key);
        for (int j = 0; j < LENGTH; j++)
            row[j] = (float)(LENGTH * key + j);
    }
    fsvm_index kept[LENGTH], count = 0, wrong = 0;
    for (int j = 1; j < LENGTH; j += step)
        kept[count++] = j;
    CHECK(fsvm_cache_compact(&cache, kept, count, check_team(4)) == FSVM_OK);
    for (int key = 0; key < ROWS; key++)
        for (int j = 0; j < count; j++)
            wrong += fsvm_cache_peek(&cache, key)[j] != (float)(LENGTH * key + kept[j]);
    CHECK(wrong == 0);
    fsvm_arena_release(&arena);
}

int main(void)
{
    for (int step = 1; step <= 3; step++)
        compacts_long_rows(step);
    const int slab_lengths[] = {0, KEYS - 1, KEYS, 5 * KEYS + 3, KEYS * KEYS, 9 * KEYS * KEYS};
    for (int c = 0; c < COUNT(slab_lengths); c++) {
        check_case("room for %d values", slab_lengths[c]);
        follows_the_model(slab_lengths[c]);
    }
    return check_summary();
}
