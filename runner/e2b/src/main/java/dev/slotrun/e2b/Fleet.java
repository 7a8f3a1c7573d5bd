package dev.slotrun.e2b;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.System.Logger.Level;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Every sandbox of this service. It ends those that expire, and keeps records and reality in step. */
final class Fleet implements AutoCloseable {
    private final Machines machines;
    private final Database database;
    private final int maxSandboxes;
    private final Map<String, Sandbox> all = new ConcurrentHashMap<>();
    private final Set<Sandbox> expiring = ConcurrentHashMap.newKeySet();
    private final ScheduledExecutorService clock =
            Executors.newScheduledThreadPool(2, Thread.ofVirtual().factory());

    Fleet(Machines machines, Database database, int maxSandboxes) {
        this.machines = machines;
        this.database = database;
        this.maxSandboxes = maxSandboxes;
    }

    /** Takes up the sandboxes of the last run. {@code survey} is what the launcher found. */
    @SuppressWarnings("FutureReturnValueIgnored") // `quietly` lets no failure through
    void start(JsonNode survey) {
        database.query(
                        row -> Wire.JSON.readValue(row.getString(1), SandboxRecord.class),
                        "SELECT record FROM sandboxes")
                .forEach(record -> add(record, true));
        reconcile(survey);
        all.values().forEach(sandbox -> quietly(sandbox::expire));
        clock.scheduleWithFixedDelay(this::expire, 100, 100, TimeUnit.MILLISECONDS);
        Runnable check = () -> quietly(() -> reconcile(machines.survey(false)));
        clock.scheduleWithFixedDelay(check, Samples.PERIOD_SECONDS, Samples.PERIOD_SECONDS, TimeUnit.SECONDS);
    }

    /** Counts a sandbox in, so that its snapshot and volumes are in use. Call {@link Sandbox#create} next. */
    synchronized Sandbox admit(SandboxRecord record) {
        if (all.size() >= maxSandboxes) {
            throw new ApiError(
                    "resource_exhausted",
                    "there are " + maxSandboxes + " sandboxes already; kill one, or raise --e2b-max-sandboxes");
        }
        return add(record, false);
    }

    private Sandbox add(SandboxRecord record, boolean stored) {
        Sandbox sandbox = new Sandbox(record, stored, machines, database, ended -> all.remove(ended.id));
        all.put(record.id(), sandbox);
        return sandbox;
    }

    Optional<Sandbox> find(String id) {
        return Optional.ofNullable(all.get(id)).filter(Sandbox::exists);
    }

    /** Another owner's sandbox looks like none at all. */
    Sandbox owned(String owner, String id) {
        return find(id).filter(sandbox -> sandbox.record().owner().equals(owner))
                .orElseThrow(() -> ApiError.notFound("sandbox " + id));
    }

    Stream<Sandbox> existing() {
        return all.values().stream().filter(Sandbox::exists);
    }

    /** Those that are starting count too. */
    void requireUnused(String what, Predicate<SandboxRecord.Spec> uses) {
        for (Sandbox sandbox : all.values()) {
            if (uses.test(sandbox.record().spec())) {
                throw new ApiError("conflict", what + " is in use by sandbox " + sandbox.id + "; kill that first");
            }
        }
    }

    private void expire() {
        for (Sandbox sandbox : all.values()) {
            // Each on a thread of its own, because one may be busy with a long snapshot.
            if (sandbox.isOverdue() && expiring.add(sandbox)) {
                Thread.startVirtualThread(() -> {
                    quietly(sandbox::expire);
                    expiring.remove(sandbox);
                });
            }
        }
    }

    private void reconcile(JsonNode survey) {
        JsonNode found = survey.path("sandboxes");
        found.forEachEntry((id, _) -> {
            if (!all.containsKey(id)) {
                quietly(() -> machines.ask("remove", id));
            }
        });
        existing().forEach(sandbox -> {
            JsonNode usage = found.path(sandbox.id);
            String state = usage.path("state").asText();
            if (state.equals("running")) {
                sandbox.samples.add(usage, sandbox.record().spec().size());
            }
            if (!state.equals("busy") && !sandbox.agreesWith(state)) {
                quietly(sandbox::reconcile);
            }
        });
    }

    /** The next round tries again. */
    private void quietly(Runnable upkeep) {
        try {
            upkeep.run();
        } catch (RuntimeException error) {
            if (!clock.isShutdown()) {
                System.getLogger("dev.slotrun").log(Level.WARNING, "sandbox upkeep: " + error.getMessage());
            }
        }
    }

    /** The sandboxes keep running. */
    @Override
    public void close() {
        clock.shutdownNow();
    }
}
