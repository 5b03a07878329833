/* The kernel solver's heuristics, in the situations that each is for. */
#include "check.h"
#include "smo/policy.h"
#include "smo/shrinking.h"
#include "smo/stagnation.h"

static void smo_gives_up_sooner_the_fewer_variables_are_free(void)
{
    CHECK(!fsvm_policy_smo_is_slow(10 * 256, 256, -1) &&
          fsvm_policy_smo_is_slow(100 * 256, 256, -1));
    CHECK(fsvm_policy_smo_is_slow(10 * 256, 256, 20) &&
          !fsvm_policy_smo_is_slow(10 * 256, 256, 250));
    CHECK(!fsvm_policy_smo_is_slow(256, 256, 0) && fsvm_policy_smo_is_slow(100 * 512, 512, 512));
    CHECK(fsvm_policy_gives_up_early(1, 1000));
    CHECK(!fsvm_policy_gives_up_early(0, 1000) && !fsvm_policy_gives_up_early(1, 100000));
}

/* Over-relaxation converges for factors below 2. */
static void relaxation_is_for_coupled_variables_that_do_not_fit(void)
{
    for (double updates = 0; updates < 100; updates += 0.25) {
        const double factor = fsvm_policy_relaxation(5000, WORKING_SET_SIZE, updates);
        CHECK(1 <= factor && factor < 2 &&
              fsvm_policy_relaxation(WORKING_SET_SIZE, WORKING_SET_SIZE, updates) == 1);
    }
    CHECK(fsvm_policy_relaxation(5000, WORKING_SET_SIZE, 0) == 1 &&
          fsvm_policy_relaxation(5000, WORKING_SET_SIZE, 50) == 1);
    CHECK(fsvm_policy_relaxation(5000, WORKING_SET_SIZE, 2) >
          fsvm_policy_relaxation(5000, WORKING_SET_SIZE, 1));
}

static void shrinking_waits_until_it_repays_the_copying(void)
{
    CHECK(!fsvm_policy_shrinking_pays(990, 1000, 0) && fsvm_policy_shrinking_pays(800, 1000, 0));
    CHECK(!fsvm_policy_shrinking_pays(800, 1000, 1) && fsvm_policy_shrinking_pays(300, 1000, 1));
    CHECK(!fsvm_policy_shrinking_pays(1, 1000, 0));
}

/* m = 1 and M = 0. Variables 0 to 3 can only increase, and 4 to 6 can only decrease. */
static void shrinking_keeps_violators_and_their_near_neighbours(void)
{
    const double residual[] = {1, 0.5, -0.01, -0.5, 0, 1.01, 1.5};
    const double lower[] = {0, 0, 0, 0, -1, -1, -1}, upper[] = {1, 1, 1, 1, 0, 0, 0};
    const fsvm_index rows[7] = {0}, expected[] = {0, 1, 2, -1, 3, 4, -1};
    const char screened[7] = {0};
    double beta[7] = {0};
    const fsvm_variables x = {.size = 7, .beta = beta, .lower = lower, .upper = upper};
    const fsvm_kkt_range range = fsvm_variables_measure(&x, residual);
    CHECK(range.max_up[0] == 1 && range.min_low[0] == 0);
    fsvm_arena arena = {0};
    fsvm_unshrunk unshrunk;
    fsvm_shrinking_init(&unshrunk, &x, &arena);
    fsvm_shrinking_reset(&unshrunk, &x, rows, residual, screened);
    fsvm_shrinking_apply(&unshrunk, &x, fsvm_shrinking_select(&unshrunk, &range));
    for (int i = 0; i < 7; i++)
        CHECK(unshrunk.position[i] == expected[i]);
    fsvm_arena_release(&arena);
}

static void rows_are_cached_if_they_are_costly_or_will_be_used_again(void)
{
    const double cheap = CHEAP_ENTRY / 2, moderate = CHEAP_ENTRY, costly = COSTLY_ENTRY;
    CHECK(fsvm_policy_cache_pays(cheap, 1000) && !fsvm_policy_cache_pays(cheap, 100000));
    CHECK(fsvm_policy_cache_pays(moderate, 100000));
    CHECK(fsvm_policy_caches_row(costly, 0, 0) && fsvm_policy_caches_row(moderate, 5, 1));
    CHECK(!fsvm_policy_caches_row(moderate, 0, 1) && !fsvm_policy_caches_row(moderate, 5, 0));
}

static void only_the_active_set_phase_counts_a_gain_as_progress(void)
{
    CHECK(fsvm_policy_is_progress(FSVM_PHASE_SINGLE, 0.5, 1, 0, 100));
    CHECK(!fsvm_policy_is_progress(FSVM_PHASE_DOUBLE, 0.99, 1, 10, 100));
    CHECK(fsvm_policy_is_progress(FSVM_PHASE_ACTIVE_SET, 2, 1, 10, 100));
    CHECK(!fsvm_policy_is_progress(FSVM_PHASE_ACTIVE_SET, 2, 1, 1e-6, 100));
}

static void phases_end_at_their_rounding_errors(void)
{
    fsvm_phase_progress p = {.violation = 1e-3,
                             .first_violation = 1,
                             .residual_error = 1e-6,
                             .noise = 1e-9,
                             .idle = 1000};
    CHECK(!fsvm_policy_is_at_rounding(&p) && !fsvm_policy_active_set_is_at_rounding(&p));
    CHECK(!fsvm_policy_smo_has_stalled(&p, 1000));
    p.idle = 10000;
    CHECK(fsvm_policy_smo_has_stalled(&p, 1000) && !fsvm_policy_smo_has_stalled(&p, 100000));

    /* After a large reduction, an exact residual lets the same precision go on. */
    p.violation = 1e-7;
    CHECK(fsvm_policy_is_at_rounding(&p) && fsvm_policy_end_at_rounding(&p) == FSVM_END_CHECK_DUE);
    p.first_violation = 2e-7;
    CHECK(fsvm_policy_end_at_rounding(&p) == FSVM_END_NEEDS_DOUBLE);
    CHECK(fsvm_policy_active_set_is_at_rounding(&p));
    p.idle = 0;
    CHECK(fsvm_policy_end_at_rounding(&p) == FSVM_END_NOT_YET);
    CHECK(!fsvm_policy_active_set_is_at_rounding(&p));

    /* The noise is only a bound, so it takes more idle iterations. */
    p = (fsvm_phase_progress){.violation = 1e-10, .first_violation = 1, .noise = 1e-9, .idle = 20};
    CHECK(!fsvm_policy_is_at_rounding(&p));
    p.idle = 1000;
    CHECK(fsvm_policy_is_at_rounding(&p) &&
          fsvm_policy_end_at_rounding(&p) == FSVM_END_NEEDS_DOUBLE);
}

static void no_phase_leads_back_to_single_precision(void)
{
    for (fsvm_solver_phase phase = FSVM_PHASE_SINGLE; phase <= FSVM_PHASE_ACTIVE_SET; phase++) {
        CHECK(fsvm_policy_next_phase(phase, FSVM_END_CHECK_DUE, 0) == phase);
        CHECK(fsvm_policy_next_phase(phase, FSVM_END_CHECK_DUE, 1) ==
              (phase == FSVM_PHASE_SINGLE ? FSVM_PHASE_DOUBLE : phase));
        CHECK(fsvm_policy_next_phase(phase, FSVM_END_NEEDS_DOUBLE, 0) == FSVM_PHASE_DOUBLE);
        CHECK(fsvm_policy_next_phase(phase, FSVM_END_NEEDS_ACTIVE_SET, 1) == FSVM_PHASE_ACTIVE_SET);
    }
}

static void a_fit_without_progress_ends_and_says_why(void)
{
    CHECK(fsvm_policy_reason_to_give_up(1e-10, 1e-9, 0) == FSVM_RUNNING);
    CHECK(fsvm_policy_reason_to_give_up(1e-10, 1e-9, 20) == FSVM_ROUNDING);
    CHECK(fsvm_policy_reason_to_give_up(1e-30, 1e-9, 0) == FSVM_ROUNDING);
    CHECK(fsvm_policy_reason_to_give_up(1, 1e-9, 20) == FSVM_RUNNING);
    CHECK(fsvm_policy_reason_to_give_up(1, 1e-9, 1000) == FSVM_STALLED);
}

enum { N = 10000, NEVER = 5000 * N };

/* Multiplies the violation by this factor in each N updates, until there is a remedy. */
static fsvm_remedy wait_for_remedy(fsvm_stagnation *s, fsvm_index *updates, double factor,
                                   fsvm_index n_free)
{
    fsvm_remedy remedy = FSVM_REMEDY_NONE;
    for (double violation = 1; remedy == FSVM_REMEDY_NONE && *updates < NEVER;
         violation *= factor) {
        fsvm_stagnation_record(s, violation, *updates += N, 0);
        remedy = fsvm_stagnation_remedy(s, n_free);
    }
    return remedy;
}

static void the_active_set_phase_waits_until_smo_has_cost_as_much(void)
{
    fsvm_stagnation s = fsvm_stagnation_start(N, 2e8);
    fsvm_index steady = 0, few = 0, many = 0;
    CHECK(s.capacity * ACTIVE_SET_ENTRY_BYTES * s.capacity <= 2e8 && s.capacity > 4000);
    CHECK(fsvm_stagnation_start(700, 2e8).capacity == 700);
    CHECK(wait_for_remedy(&s, &steady, 0.95, 100) == FSVM_REMEDY_NONE);
    s = fsvm_stagnation_start(N, 2e8);
    CHECK(wait_for_remedy(&s, &few, 1, 100) == FSVM_REMEDY_ALL_FREE && few >= STAGNANT_UPDATES * N);
    s = fsvm_stagnation_start(N, 2e8);
    CHECK(wait_for_remedy(&s, &many, 1, 1000) == FSVM_REMEDY_ALL_FREE);
    fsvm_stagnation_begin_remedy(&s, FSVM_REMEDY_ALL_FREE);
    const int size = fsvm_stagnation_plan_iteration(&s, 1000);
    CHECK(size > 1000 && many > few && pow(size, 3) <= CUBE_PER_UPDATE * (double)many);

    int later = 0;
    for (int iteration = 0; iteration < 100; iteration++)
        later = fsvm_stagnation_plan_iteration(&s, 1000);
    CHECK(later == s.capacity);
}

static void a_partial_working_set_goes_on_only_while_it_bounds_variables(void)
{
    fsvm_stagnation s = fsvm_stagnation_start(N, 0);
    fsvm_index updates = 0;
    CHECK(wait_for_remedy(&s, &updates, 1, 5000) == FSVM_REMEDY_SOME_FREE);
    CHECK(updates >= LONG_STAGNANT_UPDATES * N);
    fsvm_stagnation_begin_remedy(&s, FSVM_REMEDY_SOME_FREE);
    CHECK(fsvm_stagnation_plan_iteration(&s, 5000) == s.capacity);
    CHECK(fsvm_stagnation_plan_iteration(&s, 4000) == s.capacity);
    CHECK(fsvm_stagnation_plan_iteration(&s, 3990) == 0);

    const fsvm_index first_trial = updates;
    CHECK(wait_for_remedy(&s, &updates, 1, 3990) == FSVM_REMEDY_SOME_FREE);
    CHECK_NEAR((double)updates, 2 * (double)first_trial, N);
}

static void a_stall_tries_the_largest_working_set_once(void)
{
    fsvm_stagnation s = fsvm_stagnation_start(N, 0);
    fsvm_stagnation_record(&s, 1, 10, 1);
    CHECK(fsvm_stagnation_remedy(&s, N) == FSVM_REMEDY_LARGEST);
    fsvm_stagnation_begin_remedy(&s, FSVM_REMEDY_LARGEST);
    fsvm_stagnation_record(&s, 1, 20, 1);
    CHECK(fsvm_stagnation_remedy(&s, N) == FSVM_REMEDY_NONE);
}

static void reconstruction_overlaps_only_serial_iterations(void)
{
    CHECK(fsvm_policy_overlap_pays(1000, 50000, 0) && !fsvm_policy_overlap_pays(1000, 50000, 1));
    CHECK(!fsvm_policy_overlap_pays(10000, 50000, 0) && !fsvm_policy_overlap_pays(1000, 2000, 0));
}

static void cells_have_a_useful_size_and_are_kept_if_mostly_bounded(void)
{
    for (fsvm_index size = LEAST_ROWS_FOR_CELLS; size < 10000000; size += size / 7) {
        const int count = fsvm_policy_cell_count(size);
        CHECK(count > 1 && (count & (count - 1)) == 0);
        CHECK(SMALLEST_CELL <= size / count && size / count <= LARGEST_CELL);
    }
    CHECK(fsvm_policy_keeps_local_start(N, 4000, 500));
    CHECK(!fsvm_policy_keeps_local_start(N, 4000, 3500) &&
          !fsvm_policy_keeps_local_start(N, 100, 0));
}

static void neighbourhoods_wait_for_many_free_variables_that_move_often(void)
{
    CHECK(fsvm_policy_neighbourhood_size(20000, 2000, 0, 100000, 1) == LEAST_NEIGHBOURHOOD);
    CHECK(fsvm_policy_neighbourhood_size(20000, 9000, 0, 100000, 1) == LARGEST_NEIGHBOURHOOD);
    CHECK(fsvm_policy_neighbourhood_size(20000, 2000, 0, 100000, VIOLATOR_PERIOD) == 0);
    CHECK(fsvm_policy_neighbourhood_size(90000, 2000, 0, 100000, 1) == 0);
    CHECK(fsvm_policy_neighbourhood_size(20000, 2000, 0, 4000, 1) == 0);
    CHECK(fsvm_policy_neighbourhood_size(20000, 2000, 1, 4000, 1) == LEAST_NEIGHBOURHOOD);
    CHECK(fsvm_policy_neighbourhood_size(20000, LEAST_NEIGHBOURHOOD, 1, 100000, 1) == 0);
}

int main(void)
{
    neighbourhoods_wait_for_many_free_variables_that_move_often();
    smo_gives_up_sooner_the_fewer_variables_are_free();
    relaxation_is_for_coupled_variables_that_do_not_fit();
    shrinking_waits_until_it_repays_the_copying();
    shrinking_keeps_violators_and_their_near_neighbours();
    rows_are_cached_if_they_are_costly_or_will_be_used_again();
    only_the_active_set_phase_counts_a_gain_as_progress();
    phases_end_at_their_rounding_errors();
    no_phase_leads_back_to_single_precision();
    a_fit_without_progress_ends_and_says_why();
    the_active_set_phase_waits_until_smo_has_cost_as_much();
    a_partial_working_set_goes_on_only_while_it_bounds_variables();
    a_stall_tries_the_largest_working_set_once();
    reconstruction_overlaps_only_serial_iterations();
    cells_have_a_useful_size_and_are_kept_if_mostly_bounded();
    return check_summary();
}
