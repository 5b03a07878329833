#include "data/grid.h"

#include <string.h>

enum {
    LARGEST_CODE = 255,
    /* The sample has about this many values, and at least this many rows. */
    SAMPLE_VALUES = 2048,
    LEAST_SAMPLE_ROWS = 8,
    SEGMENT = 256, /* values that are read at once: whole words of either kind */
};

/* The distinct values of a sample, in rising order. */
typedef struct {
    double values[LARGEST_CODE + 1], counts[LARGEST_CODE + 1];
    int count;
    double least_gap;
} sample;

/* Returns 0 if the levels no longer fit on a grid. */
static int add_level(sample *seen, double value, double count)
{
    int at = 0;
    for (int end = seen->count; at < end;) {
        const int middle = (at + end) / 2;
        if (seen->values[middle] < value)
            at = middle + 1;
        else
            end = middle;
    }
    if (at < seen->count && seen->values[at] == value) {
        seen->counts[at] += count;
        return 1;
    }
    if (seen->count > LARGEST_CODE)
        return 0;
    if (at > 0)
        seen->least_gap = fsvm_lesser(seen->least_gap, value - seen->values[at - 1]);
    if (at < seen->count)
        seen->least_gap = fsvm_lesser(seen->least_gap, seen->values[at] - value);
    const size_t bytes = (size_t)(seen->count++ - at) * sizeof(double);
    memmove(seen->values + at + 1, seen->values + at, bytes);
    memmove(seen->counts + at + 1, seen->counts + at, bytes);
    seen->values[at] = value;
    seen->counts[at] = count;
    return seen->values[seen->count - 1] - seen->values[0] < (LARGEST_CODE + 0.5) * seen->least_gap;
}

static fsvm_index stored_length(const fsvm_matrix *matrix, fsvm_index i)
{
    return matrix->indptr ? fsvm_matrix_row(matrix, i).length : matrix->n_columns;
}

/* Returns count of the values that row i stores, from first on. */
static const double *read_segment(const fsvm_matrix *matrix, fsvm_index i, fsvm_index first,
                                  fsvm_index count, double *scratch)
{
    if (fsvm_matrix_is_plain(matrix))
        return (const double *)fsvm_matrix_row(matrix, i).values + first;
    fsvm_matrix_copy(matrix, i, first, count, NULL, scratch);
    return scratch;
}

static int add_levels_of_row(sample *seen, const fsvm_matrix *matrix, fsvm_index i)
{
    const fsvm_index length = stored_length(matrix, i);
    fsvm_index zeros = matrix->n_columns - length;
    double scratch[SEGMENT];
    for (fsvm_index first = 0; first < length; first += SEGMENT) {
        const fsvm_index count = fsvm_min(SEGMENT, length - first);
        const double *values = read_segment(matrix, i, first, count, scratch);
        for (fsvm_index e = 0; e < count; e++) {
            zeros += values[e] == 0;
            if (values[e] != 0 && !add_level(seen, values[e], 1))
                return 0;
        }
    }
    return zeros == 0 || add_level(seen, 0, (double)zeros);
}

static fsvm_grid with_top(fsvm_grid grid, int top)
{
    grid.levels.top = top;
    grid.n_words = FSVM_HEADER_WORDS + fsvm_chunks(grid.n_features, top == 1 ? 32 : 4);
    return grid;
}

fsvm_grid fsvm_grid_widen(fsvm_grid grid)
{
    const double top = sqrt((double)INT32_MAX / (double)grid.n_features);
    return with_top(grid, (int)fsvm_lesser(top, LARGEST_CODE));
}

static int is_near_integer(double value)
{
    return fabs(value - round(value)) < 1e-6;
}

/* Where the levels allow it the origin is 0, which other rows are the most likely to reach. */
static double find_origin(const sample *seen)
{
    const double lowest = seen->values[0], highest = seen->values[seen->count - 1];
    const int reaches_zero = seen->count > 2 && lowest > 0 &&
                             is_near_integer(lowest / seen->least_gap) &&
                             highest < (LARGEST_CODE + 0.5) * seen->least_gap;
    return reaches_zero ? 0 : lowest;
}

int fsvm_grid_find(const fsvm_matrix *matrix, fsvm_grid_guess *guess)
{
    const fsvm_index n_features = matrix->n_columns;
    const fsvm_index n_rows = fsvm_min(
        matrix->n_rows, fsvm_max(SAMPLE_VALUES / fsvm_max(n_features, 1), LEAST_SAMPLE_ROWS));
    sample seen;
    seen.count = 0;
    seen.least_gap = INFINITY;
    for (fsvm_index s = 0; s < n_rows; s++)
        if (!add_levels_of_row(&seen, matrix, matrix->n_rows * s / n_rows))
            return 0;
    if (seen.count < 2)
        return 0;

    const double origin = find_origin(&seen), range = seen.values[seen.count - 1] - origin;
    /* The whole range gives the step more exactly than one gap does. */
    const double top = round(range / seen.least_gap);
    const fsvm_grid grid = {.levels = {.origin = origin, .step = range / top},
                            .n_features = n_features};
    const double zeros = seen.values[0] == origin ? seen.counts[0] : 0;
    *guess = (fsvm_grid_guess){top == 1 ? with_top(grid, 1) : fsvm_grid_widen(grid), range,
                               (double)n_features - zeros / (double)n_rows};
    int fits = top <= guess->grid.levels.top;
    for (int level = 0; level < seen.count; level++)
        fits &= is_near_integer((seen.values[level] - origin) / grid.levels.step);
    return fits;
}

static void set_code(const fsvm_grid *grid, unsigned char *bytes, fsvm_index feature, unsigned code)
{
    if (grid->levels.top > 1) {
        bytes[feature] = (unsigned char)code;
        return;
    }
    const int bit = (int)(feature & 7);
    bytes[feature >> 3] = (unsigned char)((bytes[feature >> 3] & ~(1u << bit)) | code << bit);
}

/* Stores adjacent codes from a feature that begins a word. Their array is padded with zeros. */
static void set_codes(const fsvm_grid *grid, unsigned char *bytes, fsvm_index first,
                      fsvm_index count, const unsigned char *codes)
{
    if (grid->levels.top > 1) {
        memcpy(bytes + first, codes, (size_t)count);
        return;
    }
    for (fsvm_index e = 0; e < count; e += 8) {
        uint64_t eight = 0;
        for (int b = 0; b < 8; b++)
            eight |= (uint64_t)codes[e + b] << 8 * b;
        /* The product gathers the last bit of each byte in its first byte. */
        bytes[(first + e) / 8] = (unsigned char)(eight * UINT64_C(0x0102040810204080) >> 56);
    }
}

static void add_to_header(uint32_t *header, const unsigned char *codes, fsvm_index count)
{
    uint32_t sum = 0, squares = 0;
    for (fsvm_index e = 0; e < count; e++) {
        sum += codes[e];
        squares += (uint32_t)(codes[e] * codes[e]);
    }
    header[FSVM_SUM_WORD] += sum;
    header[FSVM_SQUARES_WORD] += squares;
}

/* Gives every feature the code of 0, and counts in the header those that the row does not store. */
static int encode_implicit_zeros(const fsvm_grid *grid, const fsvm_map_ops *map, fsvm_index n_zeros,
                                 uint32_t *words)
{
    unsigned char code;
    const int is_on_grid = map->find_codes(grid->levels, &(double){0}, 1, &code);
    for (fsvm_index k = 0; code != 0 && k < grid->n_features; k++)
        set_code(grid, (unsigned char *)(words + FSVM_HEADER_WORDS), k, code);
    words[FSVM_SUM_WORD] = (uint32_t)(n_zeros * code);
    words[FSVM_SQUARES_WORD] = (uint32_t)(n_zeros * code * code);
    return is_on_grid;
}

int fsvm_grid_encode(const fsvm_grid *grid, const fsvm_simd *simd, const fsvm_matrix *matrix,
                     fsvm_index i, uint32_t *words)
{
    const fsvm_map_ops *map = simd->table[FSVM_DOUBLE]->map;
    const fsvm_index length = stored_length(matrix, i);
    const int32_t *features = matrix->indptr ? fsvm_matrix_row(matrix, i).features : NULL;
    unsigned char *bytes = (unsigned char *)(words + FSVM_HEADER_WORDS), codes[SEGMENT + 8];
    double scratch[SEGMENT];
    memset(words, 0, (size_t)grid->n_words * sizeof *words);
    int is_on_grid = length == grid->n_features ||
                     encode_implicit_zeros(grid, map, grid->n_features - length, words);
    for (fsvm_index first = 0; first < length; first += SEGMENT) {
        const fsvm_index count = fsvm_min(SEGMENT, length - first);
        is_on_grid &= map->find_codes(grid->levels, read_segment(matrix, i, first, count, scratch),
                                      count, codes);
        memset(codes + count, 0, 8);
        add_to_header(words, codes, count);
        if (!features)
            set_codes(grid, bytes, first, count, codes);
        for (fsvm_index e = 0; features && e < count; e++)
            set_code(grid, bytes, features[first + e], codes[e]);
    }
    return is_on_grid;
}

/* Returns the place of the lowest bit that is set in a byte. */
static int lowest_bit(unsigned byte)
{
    const unsigned bit = byte & -byte;
    return !!(bit & 0xaa) + 2 * !!(bit & 0xcc) + 4 * !!(bit & 0xf0);
}

fsvm_row fsvm_grid_decode(const fsvm_grid *grid, const uint32_t *words, double *scratch)
{
    const unsigned char *bytes = (const unsigned char *)(words + FSVM_HEADER_WORDS);
    int32_t *features = (int32_t *)(scratch + grid->n_features + 1);
    fsvm_index length = 0;
    for (fsvm_index k = 0; grid->levels.top > 1 && k < grid->n_features; k++) {
        features[length] = (int32_t)k;
        scratch[length] = grid->levels.step * bytes[k];
        length += bytes[k] != 0;
    }
    for (fsvm_index first = 0; grid->levels.top == 1 && first < grid->n_features; first += 8) {
        for (unsigned byte = bytes[first / 8]; byte != 0; byte &= byte - 1) {
            features[length] = (int32_t)first + lowest_bit(byte);
            scratch[length++] = grid->levels.step;
        }
    }
    return (fsvm_row){scratch, features, length};
}
