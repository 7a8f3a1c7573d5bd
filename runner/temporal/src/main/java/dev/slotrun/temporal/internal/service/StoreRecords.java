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
import dev.slotrun.temporal.internal.run.Entries;
import dev.slotrun.temporal.internal.run.Entries.Attempt;
import dev.slotrun.temporal.internal.run.ReleaseIndex.Stored;
import dev.slotrun.temporal.internal.run.RunIndex;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.store.Content;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.stream.Gatherers;

/** A cluster's runs and releases. It needs the store alone. */
public record StoreRecords(Shared shared) implements Records {
    private static final Duration LONGEST_PUBLICATION = Duration.ofDays(1);
    private static final int BATCH = 1000;

    /** They are not measured there. */
    @Override
    public long bytesOf(String user) {
        return 0;
    }

    @Override
    public long unfinishedOf(String user) {
        return shared.runs().unfinishedOf(user).size();
    }

    @Override
    public boolean hasRunsOf(String user) {
        return shared.releases().activeOfEveryRelay().stream()
                .anyMatch(release -> !shared.runs()
                        .entries(new Runs.Query(release.relayId(), user, null, 1), 1)
                        .isEmpty());
    }

    @Override
    public Map<ArtifactRef, String> artifactNeeds(String user, boolean ofEndedRunsToo) throws IOException {
        var needs = new ArtifactNeeds();
        Set<String> ids = new LinkedHashSet<>();
        shared.runs().unfinishedOf(user).forEach(pass -> ids.add(pass.runId()));
        for (Stored active : ofEndedRunsToo ? shared.releases().activeOfEveryRelay() : List.<Stored>of()) {
            if (shared.releases().all(active.relayId()).stream()
                    .anyMatch(release -> loading(release).isPresent())) {
                shared.runs()
                        .entries(new Runs.Query(active.relayId(), user, null, 0), Integer.MAX_VALUE)
                        .forEach(entry -> ids.add(RunIndex.runIdOf(entry)));
            }
        }
        for (Optional<Snapshot> run :
                Parallel.map(List.copyOf(ids), id -> shared.runs().find(id).map(Snapshot::of))) {
            if (run.isPresent()) {
                addTo(needs, run.get());
            }
        }
        return needs.all();
    }

    private void addTo(ArtifactNeeds needs, Snapshot seen) throws IOException {
        RunRecord run = seen.journal().run();
        Entries.PassEnd end = seen.pass().end();
        if (end != null && end.status() == RunSummary.Status.COMPLETED) {
            return;
        }
        Optional<Relay> relay =
                shared.releases().find(run.relayId(), run.version()).flatMap(this::loading);
        if (relay.isEmpty()) {
            return;
        }
        Set<String> finished = new HashSet<>();
        Content pins = null;
        for (Attempt attempt : seen.attempts()) {
            Entries.End ended = attempt.end();
            if (ended != null) {
                pins = ended.artifacts() == null ? pins : ended.artifacts();
                if (ended.route() != null) {
                    finished.add(attempt.start().id().node());
                }
            }
        }
        needs.add(
                run.id(),
                end != null,
                relay.get(),
                finished,
                pins == null ? null : shared.blobs().read(seen.journal().blobFolder(), pins));
    }

    /** The release, if it loads artifacts and could run. */
    private Optional<Relay> loading(Stored release) {
        try {
            return Optional.of(shared.releases().open(release).relay()).filter(ArtifactNeeds::arise);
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
        int unfinished = shared.runs().unfinishedOf(user).size();
        if (unfinished > 0) {
            return new Deleted(0, unfinished);
        }
        AtomicInteger deleted = new AtomicInteger();
        forEachRun(shared.runs().keys(), (key, run) -> {
            if (run.user().equals(user)) {
                shared.runs().delete(key, run);
                deleted.incrementAndGet();
            }
        });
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
        List<String> keys = spare.isEmpty() ? List.of() : shared.runs().keys();
        keepThoseWithRuns(keys, spare, kept);
        if (!terms.dryRun() && !spare.isEmpty()) {
            spare.forEach(release -> shared.releases().markForRemoval(release, true));
            Set<String> seen = Set.copyOf(keys);
            keepThoseWithRuns(
                    shared.runs().keys().stream()
                            .filter(key -> !seen.contains(key))
                            .toList(),
                    spare,
                    kept);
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
