package dev.slotrun.temporal;

import dev.slotrun.Runner;
import dev.slotrun.base.Chore;
import dev.slotrun.base.Descriptor;
import dev.slotrun.relay.Relays;
import dev.slotrun.temporal.internal.Connection;
import dev.slotrun.temporal.internal.Watch;
import dev.slotrun.temporal.internal.worker.NodeWorker;
import dev.slotrun.temporal.internal.workflow.FlowWorkflow;
import io.grpc.StatusRuntimeException;
import io.temporal.worker.WorkerFactory;
import io.temporal.worker.WorkerFactoryOptions;
import io.temporal.worker.WorkerOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Takes workflows and nodes from a task queue, and runs the nodes in this machine's slots. */
public final class Worker implements AutoCloseable {
    /** A stop reaches a running node with the answer to a heartbeat. */
    private static final Duration HEARTBEAT_EVERY = Duration.ofSeconds(1);

    private static final Duration HAND_BACK_TIME = Duration.ofSeconds(5);

    private final Connection temporal;
    private final Watch watch;
    private final Chore sweeper;
    private final WorkerFactory factory;
    private final NodeWorker activities;

    /**
     * Takes no work yet. The store's local folder must be the runner's docs folder, and this worker's alone.
     *
     * @param notices hears, a sentence at a time, when Temporal or the store goes away or comes back
     */
    public Worker(TemporalSettings settings, SharedStore store, Runner runner, Relays relays, Consumer<String> notices)
            throws IOException {
        Path runs = store.local().resolve("runs");
        runner.removeTree(runs);
        try (Descriptor work = Descriptor.openFolder(store.local())) {
            for (String name : List.of("runs", "releases")) {
                // What lies in them is open, so that slots can read it. No other account gets that far.
                try (Descriptor copies = work.makeFolder(name, 0700)) {
                    copies.setMode(0700);
                }
                runner.letRead(store.local().resolve(name));
            }
        }
        sweeper = store.startSweeping();
        temporal = new Connection(settings);
        watch = new Watch(List.of(new Watch.Subject(temporal.name(), temporal::check), store.subject()), notices);
        activities = new NodeWorker(
                store.shared(),
                runner,
                relays.driverHost(),
                runs,
                temporal.client().getOptions().getIdentity(),
                notices);
        factory = WorkerFactory.newInstance(
                temporal.client(),
                WorkerFactoryOptions.newBuilder()
                        .setUsingVirtualWorkflowThreads(true)
                        .build());
        var worker = factory.newWorker(
                settings.taskQueue(),
                WorkerOptions.newBuilder()
                        .setMaxConcurrentActivityExecutionSize(runner.capacity())
                        .setMaxHeartbeatThrottleInterval(HEARTBEAT_EVERY)
                        .setAllowActivityHeartbeatDuringShutdown(true)
                        // A workflow only walks a small graph, but a busy machine may stall any thread.
                        .setDefaultDeadlockDetectionTimeout(8000)
                        .build());
        worker.registerWorkflowImplementationTypes(FlowWorkflow.class);
        worker.registerActivitiesImplementations(activities);
    }

    /** Waits until Temporal and the store answer, and then starts to take work. */
    public void start() throws InterruptedException {
        while (!watch.problems().isEmpty() || !tryStart()) {
            Thread.sleep(200);
        }
    }

    private boolean tryStart() {
        try {
            factory.start();
            return true;
        } catch (StatusRuntimeException goneAgain) {
            return false;
        }
    }

    /** Takes no more work, and gives the running nodes this long to finish. */
    public void drain(Duration patience) {
        factory.shutdown();
        factory.awaitTermination(patience.toMillis(), TimeUnit.MILLISECONDS);
    }

    /** Ends the nodes that still run. They go on elsewhere, and use no attempt. */
    @Override
    public void close() {
        watch.close();
        sweeper.close();
        activities.handBack();
        drain(HAND_BACK_TIME);
        factory.shutdownNow();
        temporal.close();
    }
}
