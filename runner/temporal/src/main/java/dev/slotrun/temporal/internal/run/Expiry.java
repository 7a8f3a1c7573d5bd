package dev.slotrun.temporal.internal.run;

import dev.slotrun.Cancellation;
import dev.slotrun.base.Parallel;
import dev.slotrun.relay.Runs;
import java.time.Instant;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Gatherers;

/** Deletes ended runs. Each end has an empty entry, {@code ended/TIME-RUN.PASS}, so the oldest are the first of a listing. */
public record Expiry(Shared shared) {
    static final String FOLDER = "ended";

    private static final Pattern NAME = Pattern.compile("([0-9]{13})-([\\w-]+)\\.([0-9]{1,9})");

    static String keyOf(long endedAt, String runId, int pass) {
        return "%s/%013d-%s.%d".formatted(FOLDER, endedAt, runId, pass);
    }

    /** False if the run has not ended, or has just been resumed. */
    public boolean delete(Snapshot seen) {
        RunRecord run = seen.run();
        StoreJournal.Pass pass = seen.pass();
        if (pass.end() == null && !pass.deletes()) {
            return false;
        }
        int ended = pass.deletes() ? pass.number() - 1 : pass.number();
        // As old as can be, so that the next sweep finishes a deletion that is cut off.
        String reminder = keyOf(0, run.id(), ended);
        shared.store().mark(reminder);
        boolean isOurs = seen.journal().beginPass(ended + 1, true).deletes();
        if (isOurs) {
            seen.journal().passEnd(ended).ifPresent(end -> shared.store().delete(keyOf(end.at(), run.id(), ended)));
            shared.sizes().set(run.user(), run.id(), 0);
            shared.runs().delete(run);
        }
        shared.store().delete(reminder);
        return isOurs;
    }

    /** Deletes those that ended before then, but for any whose callback is pending. */
    public void sweep(Instant endedBefore, Cancellation closing) {
        shared.store()
                .names(FOLDER, "", 200)
                .map(NAME::matcher)
                .filter(Matcher::matches)
                .takeWhile(name -> Long.parseLong(name.group(1)) < endedBefore.toEpochMilli() && !closing.isCancelled())
                .gather(Gatherers.windowFixed(8))
                .forEach(names -> Parallel.map(names, name -> {
                    if (Damage.unless(() -> expire(
                                    name.group(2), Integer.parseInt(name.group(3)), Long.parseLong(name.group(1))))
                            .orElse(false)) {
                        shared.store().delete(FOLDER + "/" + name.group());
                    }
                    return name;
                }));
    }

    /** Returns whether the entry has served. */
    private boolean expire(String runId, int pass, long at) {
        Snapshot seen = shared.runs()
                .find(runId)
                .filter(StoreJournal::isStored)
                .map(Snapshot::of)
                .orElse(null);
        if (seen == null) {
            shared.runs().deleteFolder(runId);
            return true;
        }
        if (seen.pass().deletes()) {
            return delete(seen);
        }
        if (seen.pass().number() != pass || at == 0) {
            // It was resumed, or whoever meant to delete it has not begun. That one's reminder is its own to remove.
            return seen.pass().number() != pass
                    || shared.store()
                            .status(keyOf(0, runId, pass))
                            .filter(entry ->
                                    entry.written().isAfter(Instant.now().minusSeconds(600)))
                            .isEmpty();
        }
        // An entry comes a moment before its end.
        return new StoreOutbox(shared)
                        .deliveryOf(seen)
                        .filter(callback -> callback.state() == Runs.Delivery.State.PENDING)
                        .isEmpty()
                && delete(seen);
    }
}
