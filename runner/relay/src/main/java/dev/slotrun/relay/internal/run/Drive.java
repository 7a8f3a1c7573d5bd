package dev.slotrun.relay.internal.run;

import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.models.Tokens;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunListener;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.internal.node.Room;
import dev.slotrun.relay.internal.node.RunFiles;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Plan;
import dev.slotrun.relay.internal.store.RunStore;
import dev.slotrun.relay.internal.store.StoredRun;
import dev.slotrun.relay.spi.Attempt;
import dev.slotrun.relay.spi.AttemptResult;
import dev.slotrun.relay.spi.AttemptSink;
import dev.slotrun.relay.spi.Flow;
import dev.slotrun.relay.spi.Retry;
import dev.slotrun.spi.Pause;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One pass over a claimed run: ask the flow for the next node, attempt it, commit, and again. */
final class Drive {
    private final RunStore store;
    private final NodeRunner nodes;
    private final StoredRun run;
    private final Attempt.Run context;
    private final RunListener listener;
    private final Pacer pacer;
    private final Cancellation cancellation;
    private final Map<String, String> finished = new HashMap<>();

    Drive(
            RunStore store,
            NodeRunner nodes,
            StoredRun run,
            Attempt.Run context,
            RunListener listener,
            Pacer pacer,
            Cancellation cancellation) {
        this.store = store;
        this.nodes = nodes;
        this.run = run;
        this.context = context;
        this.listener = listener;
        this.pacer = pacer;
        this.cancellation = cancellation;
    }

    StoredRun toEnd() {
        Plan plan = context.relay().plan();
        Flow flow = plan.flow();
        Map<String, String> before = store.finishedNodes(run);
        for (Optional<String> next = flow.next(finished); next.isPresent(); next = flow.next(finished)) {
            Node node = plan.node(next.get());
            String route = before.get(node.id());
            if (route != null) {
                finished.put(node.id(), route);
                listener.kept(node.id());
                continue;
            }
            Failure failure = complete(node, flow.step(node.id()).retry());
            if (failure != null) {
                return end(node, failure);
            }
        }
        return store.finish(run, StoredRun.Status.COMPLETED, null);
    }

    private StoredRun end(Node node, Failure failure) {
        if (failure.kind() != Failure.Kind.INTERRUPTED) {
            return record(() -> store.finish(
                    run, StoredRun.Status.FAILED, "node '%s' failed: %s".formatted(node.id(), failure.message())));
        }
        return cancellation.isCancelled()
                ? store.finish(run, StoredRun.Status.STOPPED, null)
                : store.find(run.id()).orElse(run);
    }

    /** Attempts the node until it finishes, and then returns null, or until it may not be tried again. */
    private @Nullable Failure complete(Node node, Retry retry) {
        Failure previous = null;
        int losses = 0;
        int waits = 0;
        while (!cancellation.isCancelled() && !Thread.currentThread().isInterrupted() && pacer.awaitTurn(node)) {
            Duration wait;
            try {
                int number = store.startAttempt(run, node.id());
                listener.started(node.id(), number);
                var attempt = new Attempt(context, node.id(), number, Set.copyOf(finished.keySet()), previous);
                Failure failure = switch (nodes.run(attempt, sink(node, number), cancellation)) {
                    case AttemptResult.Done(String route) -> keep(node, number, route);
                    case AttemptResult.Failed(Failure failed) -> failed;
                };
                if (failure == null) {
                    return null;
                }
                int failures = record(() -> store.failAttempt(run, node.id(), number, failure));
                losses += failure.kind() == Failure.Kind.LOST ? 1 : 0;
                waits += failure.kind() == Failure.Kind.BUSY ? 1 : 0;
                wait = retry.nextAttemptIn(failure, failures, losses, waits);
                listener.failed(node.id(), failure, wait);
                if (wait == null) {
                    return failure;
                }
                previous = failure.kind().usesAnAttempt() ? failure : previous;
            } finally {
                pacer.endTurn(node);
            }
            Pause.sleep(wait, cancellation);
        }
        return new Failure(Failure.Kind.INTERRUPTED, "it was stopped", 0);
    }

    /**
     * Makes a node's end durable, and returns null if it could. Most nodes leave one small value, which goes into the
     * commit and costs no sync of its own. Not so after an earlier attempt, whose files a power cut could bring back.
     */
    private @Nullable Failure keep(Node node, int number, String route) {
        boolean branch = node instanceof Node.Branch;
        var files = new RunFiles(context.folder());
        Json result = null;
        try {
            if (!branch && number == 1) {
                result =
                        files.soleOutput(node.id(), RunStore.LARGEST_KEPT_VALUE).orElse(null);
            }
            if (!branch && result == null) {
                Room.await(context.folder().root(), cancellation, () -> files.syncNode(node.id(), nodes.reopener()));
            }
        } catch (UntrustedTree.TooLarge refusal) {
            return new Failure(Failure.Kind.PERMANENT, "its folder is refused: " + refusal.getMessage(), 0);
        } catch (IOException error) {
            String message = "cannot sync its files (%s); check the disk".formatted(IoErrors.describe(error));
            return new Failure(Failure.Kind.PERMANENT, nodes.mask(context.relay(), run.user(), message), 0);
        }
        // A branch would only choose the same route again, and the run's own end is synced right after its last node.
        boolean last = node.id().equals(context.relay().plan().outputId());
        Json kept = result;
        record(() -> {
            store.finishNode(run, node.id(), number, route, kept, !branch && !last);
            return number;
        });
        finished.put(node.id(), route);
        listener.finished(node.id(), route);
        return null;
    }

    /** Waits out a store that is full: if the end of an attempt went unrecorded, the node would run again. */
    private <T> T record(Supplier<T> write) {
        while (true) {
            try {
                return write.get();
            } catch (RelayException refusal) {
                if (refusal.reason() != RelayException.Reason.UNAVAILABLE
                        || !Pause.sleep(Duration.ofMillis(500), cancellation)) {
                    throw refusal;
                }
            }
        }
    }

    private AttemptSink sink(Node node, int number) {
        return new AttemptSink() {
            @Override
            public void logged() {
                listener.logged();
            }

            @Override
            public void prompt(byte[] json) {
                store.savePrompt(run, node.id(), number, json);
            }

            @Override
            public void spent(Tokens tokens) {
                record(() -> {
                    store.addTokens(run, node.id(), number, tokens);
                    return tokens;
                });
            }
        };
    }
}
