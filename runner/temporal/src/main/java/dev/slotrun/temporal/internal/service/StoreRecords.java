package dev.slotrun.temporal.internal.service;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.base.Freed;
import dev.slotrun.base.Parallel;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.Runs;
import dev.slotrun.relay.spi.ArtifactNeeds;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.temporal.internal.run.Expiry;
import dev.slotrun.temporal.internal.run.Refiling;
import dev.slotrun.temporal.internal.run.ReleaseIndex.Stored;
import dev.slotrun.temporal.internal.run.RunIndex;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.run.Snapshot;
import dev.slotrun.temporal.internal.run.StoredState;
import dev.slotrun.temporal.internal.run.Unfinished;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.Gatherers;
import java.util.stream.Stream;
import org.apache.commons.io.function.Uncheck;

/** A cluster's runs and releases. It needs the store alone. */
public record StoreRecords(Shared shared) implements Records {
    private static final Duration LONGEST_PUBLICATION = Duration.ofDays(1);
    private static final int BATCH = 1000;

    @Override
    public long bytesOf(String user) {
        return shared.sizes().of(user);
    }

    @Override
    public long unfinishedOf(String user) {
        return shared.runs().unfinishedOf(user).size();
    }

    @Override
    public boolean hasRunsOf(String user) {
        return shared.releases().activeOfEveryRelay().stream()
                        .anyMatch(release -> !shared.runs()
                                .entries(new Runs.Query(release.relayId(), user, null, null, null, 1), 1)
                                .findAny()
                                .isEmpty())
                || bytesOf(user) > 0;
    }

    /** The user's runs that have this status, which is one at rest. */
    Stream<Snapshot> listed(String user, RunSummary.Status status) {
        return shared.releases().activeOfEveryRelay().stream()
                .flatMap(release -> snapshots(shared.runs()
                        .entries(new Runs.Query(release.relayId(), user, status, null, null, BATCH), BATCH)
                        .map(RunIndex::runIdOf)))
                .filter(seen -> seen.status() == status && !seen.pass().deletes());
    }

    private Stream<Snapshot> snapshots(Stream<String> ids) {
        return ids.gather(Gatherers.windowFixed(BATCH))
                .flatMap(batch ->
                        Parallel.map(batch, id -> shared.runs().find(id).map(Snapshot::of)).stream())
                .flatMap(Optional::stream);
    }

    @Override
    public Map<ArtifactRef, String> artifactNeeds(String user, boolean ofEndedRunsToo) throws IOException {
        var needs = new ArtifactNeeds();
        Stream<Snapshot> atRest = Stream.of(
                        RunSummary.Status.WAITING_FOR_INPUT, RunSummary.Status.FAILED, RunSummary.Status.STOPPED)
                .filter(status -> ofEndedRunsToo || !status.isTerminal())
                .flatMap(status -> listed(user, status));
        Map<List<String>, Optional<Relay>> relays = new HashMap<>();
        Stream<Snapshot> runs = new Refiling(shared).isDone()
                ? Stream.concat(
                        snapshots(shared.runs().unfinishedOf(user).stream().map(Unfinished::runId)), atRest)
                : snapshots(idsByKeys(user).stream())
                        .filter(seen -> ofEndedRunsToo || !seen.status().isTerminal());
        runs.filter(seen -> seen.status() != RunSummary.Status.COMPLETED)
                .forEach(seen -> relays.computeIfAbsent(
                                List.of(seen.run().relayId(), seen.run().version()),
                                _ -> shared.releases()
                                        .find(seen.run().relayId(), seen.run().version())
                                        .flatMap(this::runnable))
                        .ifPresent(relay -> needs.add(
                                seen.run().id(),
                                seen.status().isTerminal(),
                                relay,
                                finishedIn(seen),
                                Uncheck.get(() -> seen.versions(shared.blobs())))));
        return needs.all();
    }

    private Set<String> idsByKeys(String user) {
        Set<String> ids = ConcurrentHashMap.newKeySet();
        forEachRun(shared.runs().keys().toList(), (_, run) -> {
            if (run.user().equals(user)) {
                ids.add(run.id());
            }
        });
        return ids;
    }

    private static Set<String> finishedIn(Snapshot seen) {
        return seen.attempts().stream()
                .filter(attempt -> attempt.end() != null && attempt.end().route() != null)
                .map(attempt -> attempt.start().id().node())
                .collect(Collectors.toSet());
    }

    private Optional<Relay> runnable(Stored release) {
        try {
            return Optional.of(shared.releases().open(release).relay());
        } catch (RelayException refusal) {
            if (refusal.reason() != RelayException.Reason.INVALID) {
                throw refusal;
            }
            return Optional.empty();
        }
    }

    /** A service has to end the unfinished ones. */
    @Override
    public Deleted deleteRunsOf(String user) {
        int unfinished = shared.runs().unfinishedOf(user).size()
                + (int) listed(user, RunSummary.Status.WAITING_FOR_INPUT).count();
        if (unfinished > 0) {
            return new Deleted(0, unfinished);
        }
        AtomicInteger deleted = new AtomicInteger();
        forEachRun(shared.runs().keys().toList(), (key, run) -> {
            if (run.user().equals(user)) {
                shared.runs().find(run.id()).map(Snapshot::of).ifPresent(new Expiry(shared)::delete);
                // Also one that never started, or that has nothing left but its key.
                shared.runs().delete(run);
                shared.runs().deleteKey(key);
                deleted.incrementAndGet();
            }
        });
        shared.store().deleteBelow(StoredState.folderOf(user));
        shared.sizes().deleteAllOf(user);
        return new Deleted(deleted.get(), 0);
    }

    @Override
    public Freeing freeReleases(Freed.Terms terms) {
        Instant began = Instant.now();
        List<Stored> kept = new ArrayList<>();
        List<Stored> spare = new ArrayList<>();
        for (Stored active : shared.releases().activeOfEveryRelay()) {
            List<Stored> all = shared.releases().all(active.relayId());
            for (int at = 0; at < all.size(); at++) {
                boolean mayGo = at + 1 < all.size()
                        && Instant.ofEpochMilli(all.get(at + 1).publishedAt()).isBefore(terms.usedBefore());
                (mayGo ? spare : kept).add(all.get(at));
            }
        }
        List<String> keys = spare.isEmpty() ? List.of() : shared.runs().keys().toList();
        keepThoseWithRuns(keys, spare, kept);
        if (!terms.dryRun() && !spare.isEmpty()) {
            spare.forEach(release -> shared.releases().markForRemoval(release, true));
            Set<String> seen = Set.copyOf(keys);
            keepThoseWithRuns(
                    shared.runs().keys().filter(key -> !seen.contains(key)).toList(), spare, kept);
            spare.forEach(shared.releases()::remove);
        }
        if (!terms.dryRun()) {
            // Also those that a killed removal has marked.
            kept.forEach(release -> shared.releases().markForRemoval(release, false));
            shared.releases().removeFilesBut(kept, began.minus(LONGEST_PUBLICATION));
        }
        Set<String> locks = new HashSet<>(shared.releases().lateLocks());
        kept.forEach(release -> locks.addAll(release.release().locks().values()));
        List<Freed> freed = spare.stream()
                .map(release -> new Freed(
                        "release",
                        release.workspace() + " v" + release.number(),
                        release.tree().bytes()))
                .toList();
        return new Freeing(
                freed,
                locks,
                kept.stream().anyMatch(release -> release.release().isOld()));
    }

    private void keepThoseWithRuns(List<String> keys, List<Stored> spare, List<Stored> kept) {
        Set<List<String>> used = ConcurrentHashMap.newKeySet();
        forEachRun(keys, (_, run) -> used.add(List.of(run.relayId(), run.version())));
        spare.removeIf(
                release -> used.contains(List.of(release.relayId(), "v" + release.number())) && kept.add(release));
    }

    /** On several threads. */
    private void forEachRun(List<String> keys, BiConsumer<String, RunRecord> action) {
        keys.stream()
                .gather(Gatherers.windowFixed(BATCH))
                .forEach(batch -> Parallel.map(batch, key -> {
                    shared.runs().byKey(key).ifPresent(run -> action.accept(key, run));
                    return key;
                }));
    }

    @Override
    public void close() {}
}
