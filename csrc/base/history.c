#include "base/history.h"

void fsvm_history_record(fsvm_history *history, fsvm_checkpoint checkpoint)
{
    if (history->capacity < 2)
        return;
    /* Slot k is for checkpoint k * 2^halvings. Until that comes, it holds the latest one. */
    fsvm_index slot = fsvm_chunks(history->seen, (fsvm_index)1 << history->halvings);
    if (slot >= history->capacity) {
        for (fsvm_index k = 1; 2 * k < history->capacity; k++)
            history->checkpoints[k] = history->checkpoints[2 * k];
        history->halvings++;
        slot = fsvm_chunks(history->seen, (fsvm_index)1 << history->halvings);
    }
    history->checkpoints[slot] = checkpoint;
    history->count = slot + 1;
    history->seen++;
}
