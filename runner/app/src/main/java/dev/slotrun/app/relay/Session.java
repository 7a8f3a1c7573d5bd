package dev.slotrun.app.relay;

import static dev.slotrun.relay.RelayException.Reason.NOT_FOUND;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.Runner;
import dev.slotrun.app.cli.ExitCodes;
import dev.slotrun.app.cli.Values;
import dev.slotrun.app.cluster.StoreOption;
import dev.slotrun.artifacts.ArtifactLimits;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.base.JsonText;
import dev.slotrun.relay.RelayCheck;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import dev.slotrun.relay.RunState.NodeAttempt;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.release.FolderReleases;
import dev.slotrun.relay.internal.release.ReleaseFiles;
import dev.slotrun.relay.internal.run.RunDriver;
import dev.slotrun.relay.internal.store.OldRuns;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.relay.spi.Releases;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One command's work on one Relay, and what it tells the person who typed it. */
final class Session implements AutoCloseable {
    private static final String USER = "default";
    private static final int NODE_FAILED = 1;
    private static final int LOG_LINES_SHOWN = 20;
    private static final int LOG_BYTES_SHOWN = 4000;

    private final RelayOptions options;
    private final Runner runner;
    private final NodeRunner nodes;
    private final Cancellation stop = new Cancellation();
    private final CountDownLatch closed = new CountDownLatch(1);

    Session(RelayOptions options) {
        this.options = options;
        this.runner = runnerSettings().build();
        this.nodes = nodesOn(runner);
        Runtime.getRuntime().addShutdownHook(new Thread(this::stopOnSignal));
    }

    private Runner.Builder runnerSettings() {
        return options.common
                .runner()
                .egress(options.network.egress())
                .python(Values.python(options.python, options.engine));
    }

    private NodeRunner nodesOn(Runner chosen) {
        return new NodeRunner(
                chosen,
                options.engine,
                System.getenv(),
                ArtifactStore.inStateFolder(options.common.stateDir(), ArtifactLimits.DEFAULT));
    }

    Relay load() {
        Relay relay = RelayCheck.load(options.folder, nodes, USER);
        // Only a note: the run may never reach that agent, and can be resumed if it does.
        nodes.missingModels(relay).forEach(Session::note);
        return relay;
    }

    void noteMissingSecrets(Relay relay) {
        nodes.missingSecrets(relay).forEach(Session::note);
    }

    void publish(StoreOption store) throws IOException {
        Releases.Publication publication;
        // As a service would: on a host without mounts, only a docs folder lets a slot check private files.
        try (Runner inDocs =
                runnerSettings().docsDir(FolderReleases.docsOf(options.folder)).build()) {
            publication = FolderReleases.publish(options.folder, nodesOn(inDocs), USER);
        }
        if (store.isGiven()) {
            publication = store.publish(options.folder, publication.release(), nodes, options.common.stateDir());
        }
        Release release = publication.release();
        if (release.functions().isEmpty()) {
            note("nothing can call this Relay; add an enabled function trigger to \"schedules\" in workflow.json");
        }
        if (Files.isDirectory(options.folder.resolve(".sandbox-cache/python-packages"))) {
            note("a release leaves out .sandbox-cache; list the packages in requirements.txt instead");
        }
        System.err.printf(
                publication.created() ? "Published %s as %s.%n" : "%s is unchanged since %s.%n",
                release.workspace(),
                release.version());
        System.out.writeBytes(JsonText.write(ReleaseFiles.fields(release)));
        System.out.println();
        if (System.out.checkError()) {
            throw new IOException("cannot write to stdout; the release is published all the same");
        }
    }

    int run(Relay relay, Json input) throws IOException {
        try (RunStore store = openStore()) {
            return drive(store, relay, new RunDriver(store, nodes).create(relay, relay.folder(), input, USER));
        }
    }

    int resume(Relay relay, @Nullable String id) throws IOException {
        try (RunStore store = openStore()) {
            List<StoredRun> unfinished = store.unfinished(relay.folder(), 10);
            String choices = unfinished.isEmpty()
                    ? "there is no unfinished run of %s in the state folder %s; start one with `slotrun relay run`"
                            .formatted(options.folder, options.common.stateDir())
                    : "the latest unfinished runs are "
                            + String.join(
                                    ", ", unfinished.stream().map(StoredRun::id).toList());
            StoredRun run = id == null
                    ? unfinished.stream().findFirst().orElseThrow(() -> new RelayException(NOT_FOUND, choices))
                    : store.find(id)
                            .filter(found ->
                                    found.call() == null && found.workspace().equals(relay.folder()))
                            .orElseThrow(() -> new RelayException(
                                    NOT_FOUND, "this Relay has no run '%s'; %s".formatted(id, choices)));
            return drive(store, relay, run);
        }
    }

    private RunStore openStore() {
        RunStore store = RunStore.open(options.common.stateDir());
        OldRuns.mend(store, null);
        return store;
    }

    private int drive(RunStore store, Relay relay, StoredRun run) throws IOException {
        long start = System.nanoTime();
        StoredRun ended;
        try (Progress progress = new Progress(relay.plan().nodes())) {
            ended = new RunDriver(store, nodes).drive(relay, run, progress, stop);
        }
        if (ended.status() == StoredRun.Status.COMPLETED) {
            System.err.printf(
                    "Run %s completed in %s.%n", run.id(), Progress.time(Duration.ofNanos(System.nanoTime() - start)));
            print(run.folder()
                    .output(relay.plan().outputId())
                    .orElseThrow(() -> new IOException("the run's result has been removed")));
            return 0;
        }
        boolean failed = ended.status() == StoredRun.Status.FAILED;
        if (failed) {
            System.err.println("\nslotrun: " + Progress.printable(String.valueOf(ended.error())));
            showLog(run, store.attempts(run).getLast());
        }
        System.err.printf("Continue with: slotrun relay resume %s --run %s%n", shellWord(options.folder), run.id());
        return failed ? NODE_FAILED : ExitCodes.CANCELLED;
    }

    private static void showLog(StoredRun run, NodeAttempt last) throws IOException {
        List<String> lines = run.folder()
                .logTail(last.nodeId(), last.number(), LOG_BYTES_SHOWN)
                .lines()
                .toList();
        if (!lines.isEmpty()) {
            System.err.printf("The end of %s:%n", run.folder().logFile(last.nodeId(), last.number()));
            lines.subList(Math.max(0, lines.size() - LOG_LINES_SHOWN), lines.size())
                    .forEach(line -> System.err.println("  | " + Progress.printable(line)));
        }
    }

    private static void print(Value result) throws IOException {
        result.writeTo(System.out);
        System.out.println();
        if (System.out.checkError()) {
            throw new IOException("cannot write the result to stdout; it is still in the run's folder");
        }
    }

    private static void note(String text) {
        System.err.println("slotrun: note: " + text);
    }

    /** The path as it must be typed in a shell. */
    static String shellWord(Path path) {
        String text = path.toString();
        return text.matches("[\\w./-]+") ? text : "'" + text.replace("'", "'\\''") + "'";
    }

    /** Holds the JVM open until the run has been recorded as stopped. */
    private void stopOnSignal() {
        stop.cancel();
        try {
            if (!closed.await(10, TimeUnit.SECONDS)) {
                runner.close();
            }
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public void close() {
        runner.close();
        closed.countDown();
    }
}
