package dev.slotrun.upkeep;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.base.Freed;
import dev.slotrun.base.Leases;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.e2b.ApiKeys;
import dev.slotrun.e2b.E2bServer;
import dev.slotrun.relay.Records;
import dev.slotrun.spi.Reclaimer;
import dev.slotrun.tenants.Key;
import dev.slotrun.tenants.Keys;
import dev.slotrun.tenants.Tenants;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** Removes what nothing needs any more, and users. Services may be running meanwhile; a backup is waited for. */
@TrustedPaths(TrustedPaths.Reason.OWN)
public record Freeing(Site site) {
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    /** {@code keptSlots} are deleted users' whose uid is still to be seen. */
    public record Report(List<Freed> freed, List<Reclaimer.RetiredSlot> keptSlots) {}

    /** {@code left} has a sentence for each thing that could not be deleted yet. The user stays refused until it is empty. */
    public record Deletion(List<Key> revoked, int runs, List<String> left, Report report) {}

    public Report collect(Freed.Terms terms) throws IOException {
        site.requireRunsInSight();
        List<Freed> freed = new ArrayList<>();
        try (Closeable _ = Leases.ofState(site.stateDir).take(Leases.WHOLE_STATE)) {
            Set<String> locks = new HashSet<>();
            boolean keptAnOldOne = false;
            // A cluster's services have the releases that they published in their own folders too.
            List<Records> own = site.store == null ? List.of() : site.inFolders();
            try {
                for (Records records :
                        Stream.concat(site.records().stream(), own.stream()).toList()) {
                    Records.Freeing releases = records.freeReleases(terms);
                    freed.addAll(releases.freed());
                    locks.addAll(releases.locks());
                    keptAnOldOne |= releases.keptAnOldOne();
                }
            } finally {
                own.forEach(Records::close);
            }
            freed.addAll(reclaimer().freePackages(locks, keptAnOldOne, terms));
        }
        ArtifactStore artifacts = site.artifacts(ArtifactLimits.DEFAULT);
        for (String user : terms.dryRun() ? List.<String>of() : artifacts.users()) {
            try {
                Artifacts.Reclaimed content = artifacts.of(user).prune();
                if (content.files() > 0) {
                    freed.add(new Freed("artifact_content", user, content.bytes()));
                }
            } catch (ArtifactException damaged) {
                System.getLogger("dev.slotrun").log(System.Logger.Level.WARNING, "not pruned: " + damaged.getMessage());
            }
        }
        return withSlots(freed, terms.dryRun());
    }

    /** It may be cut off anywhere, and is then finished by another call. */
    public Deletion deleteUser(String user) throws IOException, InterruptedException {
        site.requireRunsInSight();
        Tenants tenants = site.tenants();
        Keys local = Tenants.inStateFolder(site.stateDir, Map.of()).keys();
        var _ = ApiKeys.open(site.stateDir, local);
        requireKnown(Tenants.requireUser(user), local);
        List<Key> revoked = new ArrayList<>(tenants.beginDeleting(user));
        revoked.addAll(local.revokeAllOf(user));
        boolean isAttended = site.store != null || Deployment.isAnyRunning(site.stateDir);
        Thread.sleep(isAttended ? Tenants.NOTICE : Duration.ZERO);
        try (Closeable _ = Leases.ofState(site.stateDir).take(Leases.WHOLE_STATE)) {
            Instant deadline = Instant.now().plus(isAttended ? PATIENCE : Duration.ZERO);
            AtomicInteger runs = new AtomicInteger();
            List<String> left = endWork(user, runs);
            while (!left.isEmpty() && Instant.now().isBefore(deadline)) {
                Thread.sleep(250);
                left = endWork(user, runs);
            }
            if (!left.isEmpty()) {
                return new Deletion(revoked, runs.get(), left, new Report(List.of(), List.of()));
            }
            site.artifacts(ArtifactLimits.DEFAULT).of(user).deleteAll();
            List<Freed> freed = new ArrayList<>(reclaimer().freePackagesOf(user));
            tenants.finishDeleting(user);
            return new Deletion(revoked, runs.get(), left, withSlots(freed, false));
        }
    }

    private List<String> endWork(String user, AtomicInteger deletedRuns) throws IOException {
        List<String> left = new ArrayList<>();
        for (Records records : site.records()) {
            Records.Deleted runs = records.deleteRunsOf(user);
            deletedRuns.addAndGet(runs.runs());
            if (runs.left() > 0) {
                left.add("%d of their runs are unfinished, and only a running service ends those"
                        .formatted(runs.left()));
            }
        }
        if (!reclaimer().retireSlot(user)) {
            left.add("a command of theirs is still running");
        }
        if (E2bServer.holdingsOf(user, site.stateDir) > 0) {
            left.add(
                    "they have E2B sandboxes, snapshots, volumes, templates or secrets, which only `serve --e2b-port` removes");
        }
        return left;
    }

    /** A mistyped id must not look like a deletion. */
    private void requireKnown(String user, Keys local) throws IOException {
        Tenants tenants = site.tenants();
        boolean isKnown = tenants.standing().leaving().contains(user)
                || tenants.standing().quotas().containsKey(user)
                || tenants.users().contains(user)
                || reclaimer().hasSlot(user)
                || site.artifacts(ArtifactLimits.DEFAULT).users().contains(user)
                || E2bServer.holdingsOf(user, site.stateDir) > 0
                || Stream.of(tenants.keys(), local)
                        .flatMap(keys -> keys.all().stream())
                        .anyMatch(key -> key.user().equals(user) && key.revokedAt() == null)
                || site.records().stream().anyMatch(records -> records.hasRunsOf(user));
        if (!isKnown) {
            throw new IllegalArgumentException(
                    "nothing is stored of a user '%s'; `slotrun usage` lists the users".formatted(user));
        }
    }

    private Report withSlots(List<Freed> freed, boolean dryRun) throws IOException {
        List<Reclaimer.RetiredSlot> kept = new ArrayList<>();
        Optional<Integer> firstUid = site.deployments().stream()
                .map(Deployment::firstUid)
                .filter(uid -> uid > 0)
                .findFirst();
        if (firstUid.isPresent()) {
            // Without namespaces, commands share the host's /dev/shm.
            List<Path> folders = new ArrayList<>(List.of(Path.of("/dev/shm")));
            for (Path docs : site.docsFolders()) {
                folders.add(docs);
                Stream.of(docs.resolve(Backup.WORKFLOWS))
                        .filter(Files::isSymbolicLink)
                        .forEach(folders::add);
            }
            for (Reclaimer.RetiredSlot slot : reclaimer().freeSlots(firstUid.get(), folders, dryRun)) {
                if (slot.obstacle() == null) {
                    freed.add(new Freed("slot", "uid %d of %s".formatted(slot.uid(), slot.lastUser()), 0));
                } else {
                    kept.add(slot);
                }
            }
        }
        return new Report(freed, kept);
    }

    private Reclaimer reclaimer() throws IOException {
        List<Path> announced = site.deployments().stream()
                .flatMap(service -> service.packageCaches().stream())
                .toList();
        return new Reclaimer(site.stateDir, announced.isEmpty() ? Reclaimer.packageCachesHere() : announced);
    }
}
