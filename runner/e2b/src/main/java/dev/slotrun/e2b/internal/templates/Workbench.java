package dev.slotrun.e2b.internal.templates;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.SandboxRecord;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.fleet.Shell;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The sandboxes of one build, one at a time, and the commands in them. */
final class Workbench {
    private static final int QUOTED_LINES = 5;

    private final Fleet fleet;
    private final LayerCache cache;
    private final String owner;
    private final BuildRecord build;
    private final BuildLog log;
    private volatile @Nullable Sandbox current;
    private volatile @Nullable String cancelled;

    interface Work<T> {
        T in(Sandbox sandbox) throws IOException;
    }

    Workbench(Fleet fleet, LayerCache cache, String owner, BuildRecord build, BuildLog log) {
        this.fleet = fleet;
        this.cache = cache;
        this.owner = owner;
        this.build = build;
        this.log = log;
    }

    /** Does the work in a new sandbox, which is gone afterwards. */
    <T> T use(String image, Work<T> work) throws IOException {
        requireWanted();
        Sandbox sandbox = fleet.startUnlisted(owner, image, build.size());
        current = sandbox;
        try {
            requireWanted();
            return work.in(sandbox);
        } catch (HttpError error) {
            requireWanted();
            if (sandbox.record().state() == SandboxRecord.State.FROZEN) {
                throw Refusals.of(
                        "disk_full", "the host's disk is nearly full; delete templates, snapshots or sandboxes");
            }
            throw error.code().equals("stopped")
                    ? Refusals.of(
                            "unavailable", "the build's sandbox ended, perhaps for lack of memory; raise memoryMB")
                    : error;
        } finally {
            sandbox.discard();
        }
    }

    /** As {@link #use}, and its files are kept. The work returns the setup that goes with them. */
    Layer change(Layer below, Work<Setup> work) throws IOException {
        return use(below.image(), sandbox -> keep(sandbox, work.in(sandbox), false));
    }

    Layer keep(Sandbox sandbox, Setup setup, boolean unpacked) {
        Layer layer = cache.plan(owner, build.id(), setup);
        sandbox.capture(layer.image(), unpacked);
        return layer;
    }

    /** Runs one of the scripts beside this class as root, in {@code /}. A failure quotes its last lines. */
    void script(Sandbox sandbox, String name, String... arguments) throws IOException {
        List<String> argv = new ArrayList<>();
        try (InputStream source = Objects.requireNonNull(Workbench.class.getResourceAsStream(name + ".sh"))) {
            String text = new String(source.readAllBytes(), UTF_8);
            argv.addAll(List.of(text.startsWith("#!/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", text, name));
        }
        argv.addAll(List.of(arguments));
        Deque<String> last = new ArrayDeque<>();
        try (Shell.Running script = asRoot(sandbox).start(argv, 0)) {
            Optional<String> failure = script.await((stream, line) -> {
                log.output(stream, line);
                if (stream.equals("stderr")) {
                    last.add("%.1000s".formatted(line));
                }
                if (last.size() > QUOTED_LINES) {
                    last.remove();
                }
            });
            if (failure.isPresent()) {
                throw Refusals.invalid(last.isEmpty() ? name + ": " + failure.get() : String.join("\n", last));
            }
        }
    }

    static Shell asRoot(Sandbox sandbox) {
        return new Shell(sandbox, Setup.NONE.withUser("root").withWorkdir("/"));
    }

    static void write(Sandbox sandbox, String path, InputStream content) throws IOException {
        try (Link link = sandbox.open("write", "root", Map.of("path", path, "metadata", Map.of()), 0)) {
            link.sendData(content);
            link.receive();
        }
    }

    void cancel(String reason) {
        cancelled = reason;
        Optional.ofNullable(current).ifPresent(Sandbox::discard);
    }

    void requireWanted() {
        String reason = cancelled;
        if (reason != null) {
            throw Refusals.of("conflict", reason);
        }
    }
}
