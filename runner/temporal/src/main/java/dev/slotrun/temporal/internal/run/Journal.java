package dev.slotrun.temporal.internal.run;

import dev.slotrun.base.Parallel;
import dev.slotrun.models.Tokens;
import dev.slotrun.relay.RunSummary.Status;
import dev.slotrun.temporal.internal.run.Entries.Attempt;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.run.Entries.PassEnd;
import dev.slotrun.temporal.internal.run.Entries.PassStart;
import dev.slotrun.temporal.internal.run.Entries.Start;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.store.ObjectStore;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One run in the store. Temporal decides what happens next; this records what has happened.
 *
 * <p>Every entry is written once. An attempt's end is its commit, and a new attempt first claims the end of the one
 * before it. So either the old attempt had finished, and its result stands, or it never can.
 */
public final class Journal {
    private static final String START = ".start";
    private static final String END = ".end";
    private static final String CALL = ".call.";

    /** No node's id starts like this. */
    private static final String PASS = "_pass.";

    private final ObjectStore store;
    private final Documents documents;
    private final RunRecord run;

    /**
     * The newest pass.
     *
     * @param end null while it goes on
     */
    public record Pass(int number, long startedAt, @Nullable PassEnd end) {}

    /** The names of the entries, from one listing. */
    public record Listing(Set<String> names) {}

    Journal(ObjectStore store, Documents documents, RunRecord run) {
        this.store = store;
        this.documents = documents;
        this.run = run;
    }

    static String folderOf(String runId) {
        return "runs/" + runId;
    }

    public RunRecord run() {
        return run;
    }

    public String url() {
        return store.url() + "/" + folderOf(run.id());
    }

    public String blobFolder() {
        return RunIndex.blobFolder(run.id());
    }

    public Listing list() {
        return new Listing(Set.copyOf(store.list(folderOf(run.id()) + "/journal")));
    }

    public Pass pass(Listing listing) {
        int number = 1;
        while (listing.names().contains(PASS + (number + 1) + START)) {
            number++;
        }
        long startedAt = number == 1
                ? run.startedAt()
                : documents
                        .read(key(PASS + number + START), PassStart.class)
                        .map(PassStart::at)
                        .orElse(run.startedAt());
        boolean ended = listing.names().contains(PASS + number + END);
        return new Pass(number, startedAt, ended ? passEnd(number).orElse(null) : null);
    }

    /** In the order in which they started, which no machine's clock decides. */
    public List<Attempt> attempts(Listing listing) {
        List<String> names = listing.names().stream()
                .filter(name -> name.endsWith(START) && !name.startsWith(PASS))
                .toList();
        return Parallel.map(
                        names,
                        name -> documents.read(key(name), Start.class).map(start -> {
                            boolean ended = listing.names().contains(start.id().name() + END);
                            return new Attempt(start, ended ? end(start.id()).orElse(null) : null);
                        }))
                .stream()
                .flatMap(Optional::stream)
                .sorted(Comparator.comparing(
                        Attempt::start,
                        Comparator.comparingInt(Start::position)
                                .thenComparingInt(start -> start.id().number())))
                .toList();
    }

    /** What the provider counted for each of an attempt's calls, in their order. */
    public List<Tokens> calls(Listing listing, AttemptId id) {
        List<String> names = new ArrayList<>();
        while (listing.names().contains(id.name() + CALL + (names.size() + 1))) {
            names.add(id.name() + CALL + (names.size() + 1));
        }
        return Parallel.map(names, name -> documents.read(key(name), Tokens.class)).stream()
                .flatMap(Optional::stream)
                .toList();
    }

    /** An entry of its own, numbered from 1, since an attempt that is stopped or lost never writes its end. */
    public void saveCall(AttemptId id, int number, Tokens tokens) {
        documents.settle(key(id.name() + CALL + number), tokens, Tokens.class);
    }

    public Optional<Start> start(AttemptId id) {
        return documents.read(key(id.name() + START), Start.class);
    }

    public Optional<End> end(AttemptId id) {
        return documents.read(key(id.name() + END), End.class);
    }

    /** Returns the start that holds the attempt's number, which is another's if that came first. */
    public Start begin(Start start) {
        return documents.settle(key(start.id().name() + START), start, Start.class);
    }

    /** Returns how the attempt has ended, which is as given unless it had ended before. */
    public End commit(AttemptId id, End end) {
        return documents.settle(key(id.name() + END), end, End.class);
    }

    /** Ends an attempt as lost, unless it has ended, so that it can commit nothing later. */
    public End fence(AttemptId id) {
        return end(id).orElseGet(() -> commit(id, End.lost(System.currentTimeMillis())));
    }

    public Optional<PassEnd> passEnd(int pass) {
        return documents.read(key(PASS + pass + END), PassEnd.class);
    }

    public void beginPass(int pass) {
        documents.settle(key(PASS + pass + START), new PassStart(System.currentTimeMillis()), PassStart.class);
    }

    /** Does nothing if the pass has ended. */
    public void endPass(int pass, Status status, @Nullable String error) {
        if (status != Status.COMPLETED) {
            attempts(list()).stream()
                    .filter(attempt -> attempt.end() == null && attempt.start().pass() <= pass)
                    .forEach(attempt -> fence(attempt.start().id()));
        }
        documents.settle(key(PASS + pass + END), new PassEnd(status, System.currentTimeMillis(), error), PassEnd.class);
        store.delete(unfinishedKey(pass));
    }

    /** Makes the pass count against {@code --max-runs} until it ends, which it may have done already. */
    public void countPass(int pass) {
        store.write(unfinishedKey(pass), new byte[0]);
        if (passEnd(pass).isPresent()) {
            store.delete(unfinishedKey(pass));
        }
    }

    public void savePrompt(AttemptId id, byte[] json) {
        store.write(promptKey(id), json);
    }

    public Optional<byte[]> prompt(AttemptId id) {
        return store.read(promptKey(id));
    }

    /** A piece of the log of an attempt that still runs, named by its offset. */
    public void saveLogPiece(AttemptId id, long offset, byte[] piece) {
        store.write(logFolder(id) + "/%012d".formatted(offset), piece);
    }

    public byte[] readLogPieces(AttemptId id, long offset, int limit) {
        List<String> pieces = store.list(logFolder(id));
        var read = new ByteArrayOutputStream();
        for (int index = 0; index < pieces.size() && read.size() < limit; index++) {
            long wanted = offset + read.size();
            if (index + 1 < pieces.size() && Long.parseLong(pieces.get(index + 1)) <= wanted) {
                continue;
            }
            byte[] piece = store.read(logFolder(id) + "/" + pieces.get(index)).orElse(new byte[0]);
            long skip = wanted - Long.parseLong(pieces.get(index));
            if (skip < 0 || skip >= piece.length) {
                break;
            }
            read.write(piece, (int) skip, Math.min(piece.length - (int) skip, limit - read.size()));
        }
        return read.toByteArray();
    }

    /** For when the attempt's end holds the whole log. */
    public void deleteLogPieces(AttemptId id) {
        store.list(logFolder(id)).forEach(piece -> store.delete(logFolder(id) + "/" + piece));
    }

    private String key(String name) {
        return folderOf(run.id()) + "/journal/" + name;
    }

    private String unfinishedKey(int pass) {
        return Unfinished.of(run.user(), run.id(), pass).key();
    }

    private String promptKey(AttemptId id) {
        return folderOf(run.id()) + "/prompts/" + id.name();
    }

    private String logFolder(AttemptId id) {
        return folderOf(run.id()) + "/logs/" + id.name();
    }
}
