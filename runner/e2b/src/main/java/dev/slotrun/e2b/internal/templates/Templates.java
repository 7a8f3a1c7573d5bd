package dev.slotrun.e2b.internal.templates;

import dev.slotrun.base.Chore;
import dev.slotrun.base.Disk;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Fields;
import dev.slotrun.http.Query;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/** Takes requests for builds, runs them in the background, and frees what they no longer need. */
public final class Templates implements AutoCloseable {
    private static final int MAX_BUILDS_AN_OWNER = 4;
    private static final Duration LONGEST_BUILD = Duration.ofHours(1);
    /** Clients poll five times a second, which is slow beside a build whose steps are all cached. */
    private static final Duration WAIT_FOR_THE_END = Duration.ofMillis(100);
    /** What older clients send when their caller names no size. */
    private static final int CLIENTS_CPUS = 2;

    private static final int CLIENTS_MEMORY_MB = 1024;

    private final Path folder;
    private final Catalog catalog;
    private final Storage storage;
    private final Build.Shop shop;
    private final E2bSettings.Size most;
    private final Map<String, Running> running = new ConcurrentHashMap<>();
    private final Chore upkeep;
    private final Chore collector;

    private record Running(String owner, BuildRecord record, Build build, Thread thread) {}

    /** {@code folder} is for uploads. */
    public Templates(
            Database database, Machines machines, Fleet fleet, Storage storage, E2bSettings settings, Path folder)
            throws IOException {
        this.folder = folder;
        this.catalog = new Catalog(database);
        this.storage = storage;
        this.most = settings.size();
        this.shop = new Build.Shop(
                database,
                fleet,
                machines,
                new Origins(catalog, storage, machines, settings),
                new LayerCache(database, machines, fleet, storage),
                new BuildFiles(folder, (long) most.diskMb() << 20),
                settings.egress());
        for (BuildRecord lost : catalog.withStatus(BuildRecord.Status.BUILDING)) {
            catalog.save(lost.failed("the service stopped during this build; build again", "base"));
        }
        this.upkeep = Chore.start("templates", Duration.ofMinutes(1), this::tidy);
        this.collector = Chore.start("templates' layers", Duration.ofHours(1), shop.cache()::collect);
        fleet.afterEachEnd(sandbox -> {
            if (sandbox.startedAt() > 0 && sandbox.spec().image().startsWith(LayerCache.IMAGE_PREFIX)) {
                collector.wake();
            }
        });
    }

    public Catalog catalog() {
        return catalog;
    }

    public Origins origins() {
        return shop.origins();
    }

    public BuildFiles files() {
        return shop.files();
    }

    /** The build waits for {@link #start}. */
    public BuildRecord request(String owner, Fields body) {
        String alias = body.text("alias", "");
        Name name = Name.parse(alias.isEmpty() || body.has("name") ? body.requiredText("name") : alias);
        name.requireValid();
        List<String> tags = new ArrayList<>(body.texts("tags"));
        if (!name.tag().isEmpty() || tags.isEmpty()) {
            tags.addFirst(name.tagOrDefault());
        }
        var size = new E2bSettings.Size(
                amount(body, "memoryMB", CLIENTS_MEMORY_MB, 64, most.memoryMb(), "--e2b-memory"),
                amount(body, "cpuCount", CLIENTS_CPUS, 1, most.cpus(), "--e2b-cpus"),
                most.diskMb());
        // Each sandbox has all of its disk free, whatever its template holds.
        var _ = amount(body, "minFreeDiskMb", 0, 0, most.diskMb(), "--e2b-disk");
        body.refuseOthers();
        if (storage.snapshots(owner).stream()
                .anyMatch(one -> one.id().equals(name.template()) || one.name().equalsIgnoreCase(name.template()))) {
            throw Refusals.of(
                    "conflict", "a snapshot has the name " + name.template() + "; delete it, or choose another name");
        }
        return catalog.addBuild(owner, name.template(), Name.tags(tags), size);
    }

    private static int amount(Fields body, String name, int usual, int least, int limit, String flag) {
        int asked = body.wholeNumber(name, limit, Integer.MAX_VALUE);
        if (asked != usual && (asked < least || asked > limit)) {
            throw Refusals.invalid(
                    "%s must be from %d to %d here; ask for that, or raise %s".formatted(name, least, limit, flag));
        }
        return Math.min(asked, limit);
    }

    public void upload(String template, String hash, Query query, InputStream content) throws IOException {
        files().requirePermit(template, hash, query);
        String owner = catalog.withId(template)
                .orElseThrow(() -> Refusals.notFound("template " + template))
                .owner();
        files().store(owner, hash, content);
    }

    public synchronized void start(Catalog.Template template, String id, Fields body) {
        Recipe recipe = Recipe.parse(body);
        Disk disk = Disk.under(folder);
        if (!disk.mayStore(4 << 20, () -> disk.little() + 1)) {
            throw Refusals.of("disk_full", disk.nearlyFull("the builds' logs"));
        }
        BuildRecord waiting = catalog.build(template, id);
        if (waiting.status() != BuildRecord.Status.WAITING) {
            throw Refusals.invalid("build %s is not waiting, but %s; request a new one"
                    .formatted(id, waiting.status().word()));
        }
        if (running.values().stream()
                        .filter(one -> one.owner().equals(template.owner()))
                        .count()
                >= MAX_BUILDS_AN_OWNER) {
            String message = "this key has " + MAX_BUILDS_AN_OWNER + " builds running; wait for one to end";
            catalog.save(waiting.failed(message, "base"));
            throw Refusals.of("resource_exhausted", message);
        }
        BuildRecord record = waiting.with(BuildRecord.Status.BUILDING, null, null);
        catalog.save(record);
        Build build = new Build(template.owner(), record, recipe, shop);
        Thread thread = Thread.ofVirtual().unstarted(() -> runToEnd(record, build));
        running.put(id, new Running(template.owner(), record, build, thread));
        thread.start();
    }

    private void runToEnd(BuildRecord record, Build build) {
        try {
            catalog.save(build.run());
        } catch (RuntimeException | Error fault) {
            catalog.save(record.failed("the build could not end: " + fault.getMessage(), "finalize"));
        } finally {
            shop.cache().release(record.id());
            running.remove(record.id());
            collector.wake();
        }
    }

    /** Gives a running build a moment to end. */
    public BuildRecord poll(Catalog.Template template, String id) {
        Optional.ofNullable(running.get(id)).ifPresent(one -> await(one, WAIT_FOR_THE_END));
        return catalog.build(template, id);
    }

    public List<BuildLog.Line> logs(BuildRecord build, long offset, long limit) {
        return BuildLog.read(shop.database(), build.id(), offset, limit);
    }

    /** Ends its builds. Sandboxes that were made from it keep their files. */
    public void delete(Catalog.Template template) {
        List<Running> own;
        synchronized (this) {
            catalog.delete(template);
            own = running.values().stream()
                    .filter(one -> one.record().template().equals(template.id()))
                    .toList();
        }
        cancel(own, "the template was deleted");
        shop.cache().collect();
    }

    /** Gives the work an image of the sandbox's files, which stays for as long as a sandbox uses it. */
    public <T> T withImageOf(Sandbox source, Function<String, T> work) {
        String holder = Wire.randomHex(10);
        try {
            String image = shop.cache()
                    .plan(source.record().owner(), holder, Setup.NONE)
                    .image();
            source.capture(image, false);
            return work.apply(image);
        } finally {
            shop.cache().release(holder);
            collector.wake();
        }
    }

    public void removeAllOf(String owner) {
        catalog.templates(owner).forEach(this::delete);
        try {
            files().removeAllOf(owner);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void tidy() throws IOException {
        long longAgo = System.currentTimeMillis() - LONGEST_BUILD.toMillis();
        cancel(
                running.values().stream()
                        .filter(one -> one.record().updatedAt() < longAgo)
                        .toList(),
                "the build took over an hour; build again, which goes on from its last finished step");
        synchronized (this) {
            // Before the query, or a build that has just ended would be failed.
            Set<String> live = Set.copyOf(running.keySet());
            catalog.withStatus(BuildRecord.Status.BUILDING).stream()
                    .filter(build -> !live.contains(build.id()))
                    .forEach(build ->
                            catalog.save(build.failed("the build's end could not be stored; build again", "finalize")));
            catalog.withStatus(BuildRecord.Status.WAITING).stream()
                    .filter(build -> build.createdAt() < longAgo)
                    .forEach(build -> catalog.save(build.failed("the build was not started within an hour", "base")));
        }
        files().removeStale();
    }

    private static void cancel(List<Running> builds, String reason) {
        builds.forEach(one -> one.build().cancel(reason));
        builds.forEach(one -> await(one, Duration.ofSeconds(5)));
    }

    private static void await(Running build, Duration patience) {
        try {
            build.thread().join(patience.toMillis());
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    /** Ends the builds, since nothing could take them up again. */
    @Override
    public void close() {
        upkeep.close();
        collector.close();
        cancel(List.copyOf(running.values()), "the service stopped during this build; build again");
    }
}
