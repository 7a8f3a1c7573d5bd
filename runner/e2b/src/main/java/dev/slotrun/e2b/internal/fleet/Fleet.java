package dev.slotrun.e2b.internal.fleet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.Chore;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Every sandbox of this service. It ends those that expire, and keeps records and reality in step. */
public final class Fleet implements AutoCloseable {
    private final Machines machines;
    private final Database database;
    private final Doorway.Proxy proxy;
    private final int maxSandboxes;
    private final IntSupplier numberOfKeys;
    private final Map<String, Sandbox> all = new ConcurrentHashMap<>();
    private final Set<Sandbox> expiring = ConcurrentHashMap.newKeySet();
    /** Why an overdue sandbox could not be ended. */
    private final Map<Sandbox, String> expiryFailures = new ConcurrentHashMap<>();

    private final Set<Sandbox> pausing = ConcurrentHashMap.newKeySet();
    private final Space space;
    private final List<Chore> chores = new ArrayList<>();

    private volatile Consumer<SandboxRecord> afterAnEnd = _ -> {};

    public Fleet(
            Machines machines, Database database, Doorway.Proxy proxy, int maxSandboxes, IntSupplier numberOfKeys) {
        this.machines = machines;
        this.database = database;
        this.proxy = proxy;
        this.maxSandboxes = maxSandboxes;
        this.numberOfKeys = numberOfKeys;
        this.space = new Space(machines, database, all);
    }

    public Space space() {
        return space;
    }

    public void afterEachEnd(Consumer<SandboxRecord> listener) {
        afterAnEnd = listener;
    }

    /** Takes up the sandboxes of the last run. {@code survey} is what the launcher found. */
    public void start(JsonNode survey) {
        database.query(
                        "SELECT record FROM sandboxes",
                        row -> Wire.JSON.readValue(row.getString(1), SandboxRecord.class))
                .forEach(record -> add(record, true));
        reconcile(survey);
        all.values().forEach(this::expire);
        chores.add(Chore.start("sandboxes' timeouts", Duration.ofMillis(100), this::expireOverdue));
        chores.add(Chore.start("sandboxes' disks", Duration.ofMillis(100), this::pauseOvergrown));
        chores.add(Chore.start("sandboxes", Duration.ofSeconds(Samples.PERIOD_SECONDS), () -> {
            List<String> problems = reconcile(machines.survey(false));
            if (!problems.isEmpty()) {
                throw new IOException(problems.getFirst());
            }
        }));
    }

    /** Counts a sandbox in, so that its snapshot and volumes are in use. Call {@link Sandbox#create} next. */
    synchronized Sandbox admit(SandboxRecord record) {
        int open = maxSandboxes - Math.ceilDiv(maxSandboxes, 4);
        // A key that was alone may have taken the last quarter too. That must not cost a later key its places.
        long overdrawn = Math.max(0, mostOfAnother(record.owner()) - Math.max(1, open));
        if (all.size() - overdrawn >= maxSandboxes) {
            throw Refusals.of(
                    "resource_exhausted",
                    "there are " + all.size() + " sandboxes already; kill one, or raise --e2b-max-sandboxes");
        }
        if (all.size() >= open) {
            requireBelowShare(record.owner());
        }
        return add(record, false);
    }

    private long mostOfAnother(String owner) {
        return all.values().stream()
                .map(one -> one.record().owner())
                .filter(other -> !other.equals(owner))
                .collect(Collectors.groupingBy(other -> other, Collectors.counting()))
                .values()
                .stream()
                .reduce(0L, Math::max);
    }

    /** The last quarter of the places is for owners who have less than an equal share. */
    private void requireBelowShare(String owner) {
        int share = Math.max(1, maxSandboxes / Math.max(1, numberOfKeys.getAsInt()));
        long own = all.values().stream()
                .filter(one -> one.record().owner().equals(owner))
                .count();
        if (own >= share) {
            throw Refusals.of(
                    "resource_exhausted",
                    "this key has %d sandboxes, and the rest are kept for other keys; kill one, or raise --e2b-max-sandboxes"
                            .formatted(own));
        }
    }

    private Sandbox add(SandboxRecord record, boolean stored) {
        Sandbox sandbox = new Sandbox(record, stored, machines, database, space, proxy, ended -> {
            all.remove(ended.id);
            afterAnEnd.accept(ended.record());
        });
        all.put(record.id(), sandbox);
        return sandbox;
    }

    public Optional<Sandbox> find(String id) {
        return Optional.ofNullable(all.get(id)).filter(Sandbox::exists);
    }

    /** Another owner's sandbox looks like none at all. */
    public Sandbox owned(String owner, String id) {
        return find(id).filter(sandbox -> sandbox.record().owner().equals(owner))
                .orElseThrow(() -> Refusals.notFound("sandbox " + id));
    }

    public Stream<Sandbox> existing() {
        return all.values().stream().filter(Sandbox::exists);
    }

    /** Those that are starting or building too. */
    public void discardAllOf(String owner) {
        all.values().stream()
                .filter(one -> one.record().owner().equals(owner))
                .toList()
                .forEach(Sandbox::discard);
    }

    /** What sandboxes were made from, those that are starting or building too. */
    public Set<String> imagesInUse() {
        return all.values().stream().map(one -> one.record().spec().image()).collect(Collectors.toSet());
    }

    /** Starts one for a step of a build. It counts among its owner's, and no client sees it. The caller discards it. */
    public Sandbox startUnlisted(String owner, String image, E2bSettings.Size size) {
        SandboxRecord.Access access = SandboxRecord.Access.withNewTokens(true, false, "");
        var spec = new SandboxRecord.Spec(
                image, image, size, Map.of(), Map.of(), List.of(), 0, null, false, access, image, Setup.NONE);
        Sandbox sandbox = admit(SandboxRecord.planned(owner, spec, Outbound.OPEN));
        sandbox.boot();
        return sandbox;
    }

    /** Those that are starting count too. */
    public void requireUnused(String what, Predicate<SandboxRecord.Spec> uses) {
        for (Sandbox sandbox : all.values()) {
            if (uses.test(sandbox.record().spec())) {
                throw Refusals.of("conflict", what + " is in use by sandbox " + sandbox.id + "; kill that first");
            }
        }
    }

    private void expireOverdue() throws IOException {
        for (Sandbox sandbox : all.values()) {
            // Each on a thread of its own, because one may be busy with a long snapshot.
            if (sandbox.isOverdue() && expiring.add(sandbox)) {
                Thread.startVirtualThread(() -> expire(sandbox));
            }
        }
        expiryFailures.keySet().removeIf(sandbox -> !sandbox.isOverdue());
        Optional<String> failure = expiryFailures.values().stream().findAny();
        if (failure.isPresent()) {
            throw new IOException(failure.get());
        }
    }

    private void pauseOvergrown() {
        for (Sandbox sandbox : space.overgrown()) {
            if (pausing.add(sandbox)) {
                Thread.startVirtualThread(() -> {
                    try {
                        attempt(sandbox::pauseForRoom).ifPresent(problem -> sandbox.log("warn", problem));
                    } finally {
                        pausing.remove(sandbox);
                    }
                });
            }
        }
    }

    private void expire(Sandbox sandbox) {
        try {
            attempt(sandbox::expire).ifPresent(problem -> expiryFailures.put(sandbox, problem));
        } finally {
            expiring.remove(sandbox);
        }
    }

    /** Returns what could not be put right, which the next round tries again. */
    private List<String> reconcile(JsonNode survey) {
        List<String> problems = new ArrayList<>();
        JsonNode found = survey.path("sandboxes");
        found.forEachEntry((id, _) -> {
            if (!all.containsKey(id)) {
                attempt(() -> machines.ask("remove", id)).ifPresent(problems::add);
            }
        });
        existing().forEach(sandbox -> {
            JsonNode usage = found.path(sandbox.id);
            String state = usage.path("state").asText();
            if (state.equals("running")) {
                sandbox.samples.add(usage, sandbox.record().spec().size());
            }
            if (usage.has("network_fault")) {
                problems.add(
                        "a network is cut off: " + usage.path("network_fault").asText());
            }
            if (!state.equals("busy") && !sandbox.agreesWith(state)) {
                attempt(sandbox::reconcile).ifPresent(problems::add);
            }
            // What fails here is the sandbox's own doing, such as taking the proxy's port, and no problem of the
            // host's.
            if (sandbox.lacksProxy()) {
                var _ = attempt(sandbox::attendProxy);
            }
        });
        return problems;
    }

    /** One sandbox's failure must not cost the others their upkeep. */
    private static Optional<String> attempt(Runnable upkeep) {
        try {
            upkeep.run();
            return Optional.empty();
        } catch (HttpError error) {
            return Optional.of(error.getMessage());
        }
    }

    /** The sandboxes keep running. */
    @Override
    public void close() {
        chores.forEach(Chore::close);
    }
}
