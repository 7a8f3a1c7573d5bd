package dev.slotrun.relay.internal.trial;

import dev.slotrun.Json;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.Growth;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.node.RunFiles;
import dev.slotrun.relay.internal.node.TrialRecord;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Plan;
import dev.slotrun.relay.internal.plan.Trial;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Relay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A stored run, as the source of a trial of one node. Nothing of it is changed. */
public record EarlierRun(RunStore store, StoredRun run) {
    private static final String FLAG = "--only";

    /** It may be a run of another copy of the Relay, such as the served one. */
    public static EarlierRun find(RunStore store, Relay relay, String id, Path stateDir) {
        StoredRun run = store.find(id).orElseThrow(() -> RelayException.noRun(id, stateDir));
        if (!run.workspace().equals(relay.folder())
                && !run.relayId().equals(relay.manifest().id())) {
            throw new RelayException(
                    RelayException.Reason.INVALID,
                    "run %s is one of the Relay '%s', in %s; name that folder, or a run of this Relay"
                            .formatted(id, run.relayId(), run.workspace()));
        }
        return new EarlierRun(store, run);
    }

    /** What the node is to get: the value of each node that can come before it, if that has finished or is mocked. */
    public Trial.Only leadingTo(Plan plan, String nodeId, Set<String> mocked) throws IOException {
        if (NodeChoice.of(plan, FLAG, nodeId) instanceof Node.Wait) {
            throw NodeChoice.refusal(
                    FLAG, nodeId, "a wait has nothing to run; name a later node, and give the answer with --mock");
        }
        if (mocked.contains(nodeId)) {
            throw NodeChoice.refusal(FLAG, nodeId, "it is mocked too, so nothing would run; leave out its --mock");
        }
        Flow flow = plan.flow();
        Set<String> finished = store.attempts(run).finishedNodes();
        List<String> before = new ArrayList<>();
        for (Node node : plan.nodes()) {
            String id = node.id();
            if (node instanceof Node.Branch || id.equals(nodeId) || !leads(flow, id, nodeId, Flow.END)) {
                continue;
            }
            if (mocked.contains(id) || (finished.contains(id) && isKept(id))) {
                before.add(id);
            } else if (finished.contains(id) || !leads(flow, flow.start(), nodeId, id)) {
                throw NodeChoice.refusal(
                        FLAG,
                        nodeId,
                        "it comes after '%s', which run %s %s; name another run, or add --mock %s=JSON"
                                .formatted(
                                        id,
                                        run.id(),
                                        finished.contains(id) ? "no longer has the files of" : "did not finish",
                                        id));
            }
        }
        TrialRecord own = TrialRecord.of(run.folder());
        return new Trial.Only(
                nodeId,
                before,
                run.id(),
                Objects.requireNonNullElse(own.owner(), run.user()),
                Stream.concat(own.folders().stream(), Stream.of(run.folder().root()))
                        .toList());
    }

    public Json input() throws IOException {
        Optional<Json> kept = store.input(run);
        return kept.isPresent() ? kept.get() : run.folder().input().load();
    }

    public @Nullable String group(Relay relay) throws IOException {
        return run.call() == null
                ? new RunFiles(run.folder()).group().orElse(null)
                : relay.groups().ofFunctions().get(run.served().function());
    }

    /** Gives the new run a copy of what a node left here, and records the node as finished there. */
    public void handOver(String nodeId, StoredRun to, NodeRunner nodes) throws IOException {
        var step = StepId.of(nodeId);
        Optional<Json> kept = store.attempts(run).result(step);
        if (kept.isPresent()) {
            nodes.save(to.folder(), step, kept.get());
        } else {
            copy(run.folder().nodeFolder(nodeId), to.folder().nodeFolder(nodeId), nodes.reopener());
        }
        var attempt = new AttemptId(step, 1);
        store.attempts(to).begin(attempt);
        store.attempts(to).finish(attempt, Flow.ONLY_ROUTE, kept.orElse(null), false);
    }

    private boolean isKept(String nodeId) {
        return store.attempts(run).result(StepId.of(nodeId)).isPresent()
                || isFolder(run.folder().nodeFolder(nodeId));
    }

    @TrustedPaths(TrustedPaths.Reason.LOOKS)
    private static boolean isFolder(Path path) {
        return Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS);
    }

    /** A link is made again and never followed, so the copy shows a script no more than the folder did. */
    @TrustedPaths(TrustedPaths.Reason.HELD)
    private static void copy(Path from, Path to, Reopener reopener) throws IOException {
        var growth = new Growth(Objects.requireNonNull(to.getParent()));
        try (Descriptor top = Descriptor.openFolder(from);
                Descriptor _ = Descriptor.makeFolders(to, _ -> {})) {
            var limits = new UntrustedTree.Limits(RunFiles.LIMITS.depth() + 2, Long.MAX_VALUE - 1, Long.MAX_VALUE);
            new UntrustedTree(top, limits, reopener).walk(entry -> {
                if (!entry.hasTextName()) {
                    throw new IOException("%s has a name that is not UTF-8".formatted(from.resolve(entry.path())));
                }
                growth.add(Growth.ENTRY_BYTES);
                FileStatus status = entry.status();
                try (Descriptor above = Descriptor.openFolder(
                        Objects.requireNonNull(to.resolve(entry.path()).getParent()))) {
                    if (status.isFolder()) {
                        above.makeFolder(entry.name(), 0755).close();
                    } else if (status.isLink()) {
                        Files.createSymbolicLink(above.path().resolve(entry.name()), entry.linkTarget());
                    } else if (status.isFile()) {
                        try (InputStream in = entry.open();
                                OutputStream out = Channels.newOutputStream(
                                        above.create(entry.name(), 0644 | (status.mode() & 0111)))) {
                            in.transferTo(growth.watch(out));
                        }
                    }
                }
                return true;
            });
        }
    }

    /** Whether a path goes from one node to another, and not through {@code avoided}. */
    private static boolean leads(Flow flow, String from, String to, String avoided) {
        Set<String> seen = new HashSet<>(Set.of(Flow.END));
        seen.add(avoided);
        var open = new ArrayDeque<>(List.of(from));
        for (String at = open.poll(); at != null; at = open.poll()) {
            if (at.equals(to)) {
                return true;
            }
            if (seen.add(at)) {
                open.addAll(flow.step(at).routes().values());
            }
        }
        return false;
    }
}
