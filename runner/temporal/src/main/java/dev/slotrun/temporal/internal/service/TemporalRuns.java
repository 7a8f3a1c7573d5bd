package dev.slotrun.temporal.internal.service;

import static dev.slotrun.relay.RelayException.Reason.NOT_FOUND;
import static dev.slotrun.relay.RelayException.Reason.UNAVAILABLE;

import com.google.common.cache.CacheBuilder;
import dev.slotrun.Cancellation;
import dev.slotrun.Json;
import dev.slotrun.base.Chore;
import dev.slotrun.base.Parallel;
import dev.slotrun.relay.MaxRuns;
import dev.slotrun.relay.Records;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RunState;
import dev.slotrun.relay.RunSummary;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.spi.Driver;
import dev.slotrun.relay.spi.DriverHost;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.relay.spi.Releases;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.relay.spi.Trigger;
import dev.slotrun.temporal.internal.Watch;
import dev.slotrun.temporal.internal.run.AttemptId;
import dev.slotrun.temporal.internal.run.Entries;
import dev.slotrun.temporal.internal.run.Journal;
import dev.slotrun.temporal.internal.run.RunIndex;
import dev.slotrun.temporal.internal.run.RunRecord;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.run.Unfinished;
import dev.slotrun.temporal.internal.store.Content;
import io.temporal.api.enums.v1.WorkflowExecutionStatus;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** The runs API on Temporal. It keeps nothing of its own, so any service can answer for any run. */
public final class TemporalRuns implements Driver {
    private static final Duration CHANGE_POLL = Duration.ofMillis(300);

    /** Temporal tells of an end at once. This is for when it cannot. */
    private static final Duration END_POLL = Duration.ofSeconds(1);

    private static final Duration AUDIT_EVERY = Duration.ofSeconds(5);

    private static final Duration AUDIT_PLACES_EVERY = Duration.ofSeconds(10);
    private static final int AUDITED_AT_ONCE = 50;

    private final Shared shared;
    private final RunIndex index;
    private final Releases releases;
    private final Workflows workflows;
    private final Watch watch;
    private final DriverHost host;
    private final RunPlaces places;
    private final Chore audit;
    private final Queue<Unfinished> toAudit = new ArrayDeque<>();
    private final Map<String, Boolean> audited = CacheBuilder.newBuilder()
            .expireAfterWrite(AUDIT_EVERY)
            .<String, Boolean>build()
            .asMap();

    public TemporalRuns(
            Shared shared, Releases releases, Workflows workflows, Watch watch, DriverHost host, MaxRuns maxRuns) {
        this.host = host;
        this.shared = shared;
        this.index = shared.runs();
        this.releases = releases;
        this.workflows = workflows;
        this.watch = watch;
        this.places = new RunPlaces(index, maxRuns, host.tenants().standing()::quotaOf);
        this.audit = Chore.start("places of runs", AUDIT_PLACES_EVERY, this::auditPlaces);
    }

    @Override
    public Accepted trigger(Trigger trigger, Releases.Opened release) {
        Optional<RunSummary> earlier = earlier(trigger);
        if (earlier.isPresent()) {
            return new Accepted(earlier.get(), true);
        }
        // Only workers use them, but this service could not mask a secret that it does not know.
        host.requireSecrets(release.relay(), trigger.user());
        requireReachable();
        String id = RunSummary.newId();
        return places.admit(trigger.user(), id, 1, () -> accept(id, trigger, release));
    }

    private Accepted accept(String id, Trigger trigger, Releases.Opened release) {
        var mine = new RunRecord(
                id,
                trigger.relayId(),
                trigger.user(),
                trigger.function(),
                release.release().version(),
                trigger.digest(),
                shared.blobs().put(RunIndex.blobFolder(id), trigger.input().toBytes()),
                System.currentTimeMillis());
        RunRecord holder = index.claimKey(trigger, mine);
        if (!holder.id().equals(id)) {
            return new Accepted(duplicate(trigger, holder), true);
        }
        // In this order: whoever removes a release marks it first, and then looks for keys.
        if (shared.releases().isMarkedForRemoval(mine.relayId(), mine.version())) {
            index.withdrawKey(trigger, mine);
            throw RelayException.removed(mine.version());
        }

        return new Accepted(launch(mine).summary(), false);
    }

    @Override
    public void dismiss(String user) {
        // Or an idempotency key that was deleted would still name its run.
        shared.documents().forgetAll();
        for (Unfinished pass : index.unfinishedOf(user)) {
            workflows.terminate(pass.runId(), pass.pass());
            index.find(pass.runId()).ifPresent(journal -> journal.endPass(pass.pass(), Status.STOPPED, null));
            index.forget(pass);
        }
    }

    @Override
    public Records records() {
        return new StoreRecords(shared);
    }

    @Override
    public Optional<RunSummary> earlier(Trigger trigger) {
        return index.byKey(trigger).map(run -> duplicate(trigger, run));
    }

    /** The first call may have been cut off anywhere. Listing is its last step, so a listed run has started. */
    private RunSummary duplicate(Trigger trigger, RunRecord run) {
        trigger.requireRepeatOf(run.id(), run.digest());
        return (index.isListed(run) ? Snapshot.of(journal(run.id())) : launch(run)).summary();
    }

    private Snapshot launch(RunRecord run) {
        requireReachable();
        Journal journal = index.record(run);
        workflows.start(run, 1, relay(run));
        journal.countPass(1);
        index.enlist(run);
        return Snapshot.of(journal);
    }

    @Override
    public Optional<RunState> find(String relayId, String runId) {
        return index.find(runId)
                .filter(journal -> journal.run().relayId().equals(relayId))
                .map(journal -> look(journal).state());
    }

    /**
     * Frees the places of passes that are over and still count: their workflow was terminated, their run has expired,
     * or whoever ended them died. Each call looks at the next few. For one thread.
     */
    private void auditPlaces() {
        if (!problems().isEmpty()) {
            return;
        }
        try {
            if (toAudit.isEmpty()) {
                toAudit.addAll(index.unfinished());
            }
            for (int left = AUDITED_AT_ONCE; left > 0 && !toAudit.isEmpty(); left--) {
                Unfinished counted = toAudit.remove();
                Optional<Journal> journal = index.find(counted.runId());
                journal.ifPresent(this::look);
                if (journal.isEmpty() || journal.get().passEnd(counted.pass()).isPresent()) {
                    index.forget(counted);
                }
            }
        } catch (RelayException unreadable) {
            // The watch reports a store that is away, and a damaged run is reported to whoever asks for it.
        }
    }

    /** Now and then, asks Temporal about an unfinished run: its workflow may have been terminated, or lost. */
    private Snapshot look(Journal journal) {
        Snapshot seen = Snapshot.of(journal);
        RunRecord run = journal.run();
        if (seen.pass().end() != null
                || seen.passAgeMillis() < AUDIT_EVERY.toMillis()
                || !problems().isEmpty()
                || audited.putIfAbsent(run.id(), true) != null) {
            return seen;
        }
        int pass = seen.pass().number();
        try {
            Optional<WorkflowExecutionStatus> status = workflows.status(run.id(), pass);
            if (status.isEmpty()) {
                workflows.start(run, pass, relay(run));
            } else if (status.get() != WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING) {
                String how = status.get().name().replace("WORKFLOW_EXECUTION_STATUS_", "");
                journal.endPass(
                        pass,
                        Status.FAILED,
                        "its workflow ended in Temporal as %s; resume the run".formatted(how.toLowerCase(Locale.ROOT)));
                return Snapshot.of(journal);
            }
        } catch (RelayException unreachable) {
            // What the store says is still true.
        }
        return seen;
    }

    @Override
    public RunState awaitEnd(RunSummary run, Duration limit, Cancellation caller) {
        Instant deadline = Instant.now().plus(limit);
        Journal journal = journal(run.id());
        Semaphore news = new Semaphore(0);
        Workflows.Poll followed = null;
        try (var _ = caller.onCancel(news::release)) {
            while (true) {
                Snapshot seen = look(journal);
                Duration left = Duration.between(Instant.now(), deadline);
                if (seen.pass().end() != null || caller.isCancelled() || left.toMillis() <= 0) {
                    return seen.state();
                }
                Workflows.Poll closing = workflows.closing(run.id(), seen.pass().number());
                if (!closing.equals(followed)) {
                    followed = closing;
                    var _ = closing.answer().whenComplete((_, _) -> news.release());
                }
                if (!pause(news, left, END_POLL)) {
                    return seen.state();
                }
            }
        }
    }

    @Override
    public RunState awaitChange(RunState seen, Duration limit) {
        return pause(new Semaphore(0), limit, CHANGE_POLL)
                ? look(journal(seen.summary().id())).state()
                : seen;
    }

    /** False if the thread was interrupted. */
    private static boolean pause(Semaphore news, Duration limit, Duration poll) {
        try {
            var _ = news.tryAcquire(Math.min(limit.toMillis(), poll.toMillis()), TimeUnit.MILLISECONDS);
            return true;
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    @Override
    public Page list(Query query) {
        List<String> entries = index.entries(query, query.limit() + 1);
        List<String> shown = entries.subList(0, Math.min(entries.size(), query.limit()));
        List<RunSummary> runs =
                Parallel.map(
                                shown,
                                entry -> index.findEntry(entry)
                                        .map(journal -> look(journal).summary()))
                        .stream()
                        .flatMap(Optional::stream)
                        .toList();
        return new Page(runs, entries.size() > shown.size() ? shown.getLast() : null);
    }

    @Override
    public void stop(RunSummary run) {
        Journal journal = journal(run.id());
        Journal.Pass pass = Snapshot.of(journal).pass();
        if (pass.end() != null) {
            return;
        }
        requireReachable();
        boolean asked = workflows.cancel(run.id(), pass.number());
        // With no node to end, the run need not wait for a worker to say so.
        if (!asked || Snapshot.of(journal).attempts().stream().allMatch(attempt -> attempt.end() != null)) {
            journal.endPass(pass.number(), Status.STOPPED, null);
        }
    }

    @Override
    public void resume(RunSummary run) {
        Journal journal = journal(run.id());
        Journal.Pass pass = Snapshot.of(journal).pass();
        Entries.PassEnd end = pass.end();
        if (end == null || end.status() == Status.COMPLETED) {
            throw RelayException.notResumable(run.id(), end != null);
        }
        requireReachable();
        Relay relay = relay(journal.run());
        int next = pass.number() + 1;
        var _ = places.admit(run.user(), run.id(), next, () -> {
            journal.beginPass(next);
            journal.countPass(next);
            workflows.start(journal.run(), next, relay);
            return next;
        });
    }

    @Override
    public Value input(RunSummary run) {
        Journal journal = journal(run.id());
        return value(journal, journal.run().input());
    }

    @Override
    public Optional<Value> output(RunSummary run, String nodeId) {
        Journal journal = journal(run.id());
        // A node's attempts are numbered without a gap, and their ends are remembered, so this seldom asks the store.
        for (int number = 1; ; number++) {
            Optional<Entries.End> end = journal.end(new AttemptId(nodeId, number));
            if (end.isEmpty() || end.get().route() != null) {
                return end.map(Entries.End::files)
                        .flatMap(files -> files.file(RunFolder.RESULT_FILE))
                        .map(content -> value(journal, content));
            }
        }
    }

    @Override
    public Optional<Json> prompt(RunSummary run, String nodeId, int attempt) {
        return journal(run.id()).prompt(new AttemptId(nodeId, attempt)).map(Json::parse);
    }

    @Override
    public byte[] log(RunSummary run, String nodeId, int attempt, long offset, int limit) {
        Journal journal = journal(run.id());
        var id = new AttemptId(nodeId, attempt);
        return journal.end(id)
                .map(Entries.End::log)
                .map(whole -> read(journal, whole, offset, limit))
                .orElseGet(() -> journal.readLogPieces(id, offset, limit));
    }

    @Override
    public List<String> problems() {
        return watch.problems();
    }

    @Override
    public void close() {
        audit.close();
        watch.close();
        workflows.close();
    }

    private Value value(Journal journal, Content content) {
        return new Value(content.size(), () -> shared.blobs().open(journal.blobFolder(), content));
    }

    private byte[] read(Journal journal, Content content, long offset, int limit) {
        if (offset >= content.size()) {
            return new byte[0];
        }
        try (InputStream in = shared.blobs().open(journal.blobFolder(), content)) {
            in.skipNBytes(offset);
            return in.readNBytes(limit);
        } catch (IOException error) {
            throw RelayException.unreadable(journal.run().id(), error);
        }
    }

    private Relay relay(RunRecord run) {
        return releases.open(run.relayId(), run.version()).relay();
    }

    private Journal journal(String runId) {
        return index.find(runId).orElseThrow(() -> new RelayException(NOT_FOUND, "run %s is gone".formatted(runId)));
    }

    private void requireReachable() {
        List<String> problems = problems();
        if (!problems.isEmpty()) {
            throw new RelayException(UNAVAILABLE, String.join("\n", problems));
        }
    }
}
