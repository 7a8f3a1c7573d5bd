package dev.slotrun.temporal.internal.service;

import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunState.NodeAttempt;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.temporal.internal.run.Entries.Attempt;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.run.Entries.PassEnd;
import dev.slotrun.temporal.internal.run.Journal;
import dev.slotrun.temporal.internal.run.RunRecord;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/** A run's journal at one moment, in the terms of the runs API. */
record Snapshot(Journal journal, Journal.Listing listing, Journal.Pass pass) {
    /** A run that no worker has taken up after this long is waiting for one. */
    private static final long STARTING_MILLIS = 1000;

    static Snapshot of(Journal journal) {
        Journal.Listing listing = journal.list();
        return new Snapshot(journal, listing, journal.pass(listing));
    }

    List<Attempt> attempts() {
        return journal.attempts(listing);
    }

    long passAgeMillis() {
        return System.currentTimeMillis() - pass.startedAt();
    }

    RunState state() {
        return new RunState(summary(), attempts().stream().map(this::shown).toList());
    }

    RunSummary summary() {
        RunRecord run = journal.run();
        PassEnd end = pass.end();
        return new RunSummary(
                run.relayId(),
                run.id(),
                run.user(),
                run.function(),
                run.version(),
                end == null ? progress() : end.status(),
                journal.url(),
                Instant.ofEpochMilli(run.startedAt()),
                end == null ? null : Instant.ofEpochMilli(end.at()),
                end == null ? null : end.error());
    }

    private Status progress() {
        Optional<Attempt> latest = attempts().reversed().stream()
                .filter(attempt -> attempt.start().pass() == pass.number())
                .findFirst();
        if (latest.isPresent()) {
            boolean waits = latest.map(Attempt::end)
                    .map(End::failure)
                    .filter(failure -> failure.kind() == Failure.Kind.BUSY)
                    .isPresent();
            return waits ? Status.WAITING_FOR_CAPACITY : Status.WORKFLOW_RUNNING;
        }
        return passAgeMillis() < STARTING_MILLIS ? Status.STARTING : Status.WAITING_FOR_CAPACITY;
    }

    private NodeAttempt shown(Attempt attempt) {
        End end = attempt.end();
        return new NodeAttempt(
                attempt.start().id().node(),
                attempt.start().id().number(),
                Instant.ofEpochMilli(attempt.start().at()),
                end == null ? null : Instant.ofEpochMilli(end.at()),
                end == null ? null : end.route(),
                end == null ? null : end.failure(),
                journal.calls(listing, attempt.start().id()));
    }
}
