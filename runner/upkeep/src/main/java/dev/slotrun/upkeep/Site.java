package dev.slotrun.upkeep;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.artifacts.Allowance;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Records;
import dev.slotrun.spi.LauncherLine;
import dev.slotrun.spi.Reclaimer;
import dev.slotrun.temporal.SharedStore;
import dev.slotrun.tenants.Meter;
import dev.slotrun.tenants.Tenants;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** All that the services of one state folder store, there or in a cluster's store. Each part is opened when it is needed. */
public final class Site implements AutoCloseable {
    final Path stateDir;
    final @Nullable SharedStore store;
    private final @Nullable Path namedDocs;
    private final Tenants tenants;
    private @Nullable List<Records> records;
    private @Nullable Runner behindLauncher;

    /** {@code docs} is a docs folder beside those that its services have announced. The store stays the caller's. */
    public Site(Path stateDir, @Nullable Path docs, @Nullable SharedStore store) {
        this.stateDir = stateDir;
        this.namedDocs = docs;
        this.store = store;
        this.tenants =
                store == null ? Tenants.inStateFolder(stateDir, System.getenv()) : store.tenants(System.getenv());
    }

    /** For a command that was given no store. What it wrote to the state folder, a cluster's service would never read. */
    public void requireNoStoreIsMeant() throws IOException {
        String announced = store != null
                ? null
                : deployments().stream().findFirst().map(Deployment::store).orElse(null);
        if (announced != null) {
            throw new IllegalArgumentException("the service of %s keeps its data in a shared store; pass --store %s"
                    .formatted(stateDir, announced));
        }
    }

    public Tenants tenants() {
        return tenants;
    }

    /** Held to each user's quota. Keep it: it remembers recent versions. */
    public ArtifactStore artifacts(ArtifactLimits limits) {
        return (store == null ? ArtifactStore.inStateFolder(stateDir, limits) : store.artifacts(limits))
                .within(new Allowance() {
                    @Override
                    public long quotaOf(String user) {
                        if (tenants.standing().leaving().contains(user)) {
                            throw new ArtifactException(
                                    ArtifactException.Reason.INVALID, "user '%s' is being deleted".formatted(user));
                        }
                        return tenants.standing().quotaOf(user).storedBytes();
                    }

                    @Override
                    public long takenElsewhereBy(String user) {
                        return runBytesOf(user);
                    }

                    @Override
                    public void added(String user, long bytes) {
                        tenants.usage().add(user, Meter.BYTES, bytes);
                    }
                });
    }

    /** With {@code force}, a failed or stopped run that would load it does not count. */
    public List<ArtifactRef> deleteArtifact(String user, ArtifactRef ref, boolean everyVersion, boolean force)
            throws IOException {
        Artifacts artifacts = artifacts(ArtifactLimits.DEFAULT).of(user);
        requireRunsInSight();
        Map<ArtifactRef, String> needs = new LinkedHashMap<>();
        for (Records runs : records()) {
            needs.putAll(runs.artifactNeeds(user, !force));
        }
        return artifacts.delete(ref, everyVersion, needs);
    }

    /** What a user holds now, their quota, and what they used on each of these days. */
    public Map<String, Object> usageOf(String user, LocalDate from, LocalDate to) {
        Map<Meter, Long> total = new EnumMap<>(Meter.class);
        List<Map<String, Object>> days = new ArrayList<>();
        tenants.usage().of(user, from, to).forEach((day, amounts) -> {
            days.add(JsonText.object("day", day.toString()));
            days.getLast().putAll(Meter.shown(amounts));
            amounts.forEach((meter, amount) -> total.merge(meter, amount, Meter::sum));
        });
        return JsonText.object(
                "user",
                user,
                "stored_bytes",
                artifacts(ArtifactLimits.DEFAULT).of(user).storedBytes() + runBytesOf(user),
                "unfinished_runs",
                records().stream().mapToLong(runs -> runs.unfinishedOf(user)).sum(),
                "quota",
                tenants.standing().quotaOf(user).fields(),
                "total",
                Meter.shown(total),
                "days",
                days);
    }

    /** As {@link #usageOf}, for everyone who has usage, secrets, artifacts or a quota. */
    public Map<String, Object> usageOfAll(LocalDate from, LocalDate to) throws IOException {
        SortedSet<String> users = new TreeSet<>(tenants.users());
        users.addAll(artifacts(ArtifactLimits.DEFAULT).users());
        users.addAll(tenants.standing().quotas().keySet());
        return JsonText.object(
                "users", users.stream().map(user -> usageOf(user, from, to)).toList());
    }

    /** What a service or a worker does on its own machine for a user who is being deleted. */
    public void dismiss(String user, Runner runner) {
        runner.cancelAllOf(user);
        try {
            var here = new Reclaimer(stateDir, Reclaimer.packageCachesHere());
            if (store != null && here.hasSlot(user) && here.retireSlot(user)) {
                var _ = here.freePackagesOf(user);
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Before anything is removed: runs that are not seen would seem to need nothing, and to be gone. */
    @TrustedPaths(CALLERS)
    void requireRunsInSight() throws IOException {
        Restore.requireNoneCutOff(stateDir);
        if (store != null) {
            return;
        }
        if (docsFolders().stream().noneMatch(Files::isDirectory)
                && (Deployment.hasAnyBeenIn(stateDir) || Records.areServedFrom(stateDir))) {
            throw unknownDocs();
        }
        for (Records runs : records()) {
            runs.requireSettled();
        }
    }

    IllegalArgumentException unknownDocs() {
        return new IllegalArgumentException(
                "the docs folder of %s is not known, or has gone; pass --docs-dir, or start the service once"
                        .formatted(stateDir));
    }

    private long runBytesOf(String user) {
        return records().stream().mapToLong(runs -> runs.bytesOf(user)).sum();
    }

    /** A cluster's, or one for each docs folder. */
    synchronized List<Records> records() {
        if (records == null) {
            try {
                records = store != null ? List.of(store.records()) : inFolders();
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
        return records;
    }

    /** The caller closes them. */
    List<Records> inFolders() throws IOException {
        return docsFolders().stream()
                .map(docs -> Records.inFolders(stateDir, docs, this::reopen))
                .toList();
    }

    /** The one that was named comes first, and then the one whose service started last. */
    @TrustedPaths(CALLERS)
    List<Path> docsFolders() throws IOException {
        if (namedDocs != null && !Files.isDirectory(namedDocs)) {
            throw new IllegalArgumentException(
                    "there is no docs folder at %s; pass the service's --docs-dir".formatted(namedDocs));
        }
        return Stream.concat(
                        Stream.ofNullable(namedDocs == null ? null : namedDocs.toRealPath()),
                        deployments().stream().map(Deployment::docs))
                .distinct()
                .toList();
    }

    List<Deployment> deployments() throws IOException {
        return Deployment.allIn(stateDir);
    }

    /** Only a service without root meets files that a slot has closed to it, and that has a launcher. */
    synchronized void reopen(Path path, int owner) throws IOException {
        Path socket = deployments().stream()
                .map(Deployment::launcher)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
        if (socket != null) {
            try {
                behindLauncher = behindLauncher != null
                        ? behindLauncher
                        : Runner.builder()
                                .stateDir(stateDir)
                                .launcher(socket)
                                .warmMemory(0)
                                .build();
                LauncherLine.of(behindLauncher).reopen(path, owner);
            } catch (RunnerException noLauncher) {
                throw new IOException(noLauncher.getMessage(), noLauncher);
            }
        }
    }

    @Override
    public synchronized void close() {
        try (Runner _ = behindLauncher) {
            Objects.requireNonNullElse(records, List.<Records>of()).forEach(Records::close);
        }
    }
}
