package dev.slotrun.temporal.internal.run;

import dev.slotrun.relay.Runs;
import dev.slotrun.relay.spi.Trigger;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.store.ObjectStore;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Finds runs in the store: by id, by idempotency key, and newest first. */
public final class RunIndex {
    private static final Pattern ID = Pattern.compile("[\\w-]{1,64}");
    private static final Pattern ENTRY = Pattern.compile("[0-9]{13}-[\\w-]{1,64}");

    /** A store lists names in rising order, so an entry's name starts with the time that is left until this. */
    private static final long END_OF_TIME = 9_999_999_999_999L;

    private static final String KEYS = "keys";

    private final ObjectStore store;
    private final Documents documents;

    public RunIndex(ObjectStore store, Documents documents) {
        this.store = store;
        this.documents = documents;
    }

    public static String blobFolder(String runId) {
        return Journal.folderOf(runId) + "/blobs";
    }

    public Optional<Journal> find(String runId) {
        return ID.matcher(runId).matches()
                ? documents.read(recordKey(runId), RunRecord.class).map(this::journal)
                : Optional.empty();
    }

    public Optional<RunRecord> byKey(Trigger trigger) {
        return documents.read(keyOf(trigger), RunRecord.class);
    }

    /** Gives the trigger's key to this run, or returns the run that has it. */
    public RunRecord claimKey(Trigger trigger, RunRecord run) {
        RunRecord holder = documents.settle(keyOf(trigger), run, RunRecord.class);
        if (!holder.id().equals(run.id()) && run.input().base64() == null) {
            store.delete(blobFolder(run.id()) + "/" + run.input().sha256());
        }
        return holder;
    }

    /** For a run that has been given its key and is not to start. */
    public void withdrawKey(Trigger trigger, RunRecord run) {
        store.deleteBelow(Journal.folderOf(run.id()));
        documents.delete(keyOf(trigger));
    }

    /** The name of every idempotency key. Each run has one, which is the first thing that is stored of it. */
    public List<String> keys() {
        return store.list(KEYS);
    }

    public Optional<RunRecord> byKey(String name) {
        return documents.read(KEYS + "/" + name, RunRecord.class);
    }

    /** The key goes last, so that a deletion that was cut off can be found again. */
    public void delete(String key, RunRecord run) {
        store.delete(listOf(run.relayId(), null) + "/" + entry(run));
        store.delete(listOf(run.relayId(), run.user()) + "/" + entry(run));
        documents.delete(recordKey(run.id()));
        store.deleteBelow(Journal.folderOf(run.id()));
        documents.delete(KEYS + "/" + key);
    }

    public List<Unfinished> unfinishedOf(String user) {
        String owner = Documents.nameOf(user);
        return unfinished().stream().filter(pass -> pass.owner().equals(owner)).toList();
    }

    /** After this, {@link #find} finds the run. */
    public Journal record(RunRecord run) {
        return journal(documents.settle(recordKey(run.id()), run, RunRecord.class));
    }

    /** After this, {@link #entries} has the run. */
    public void enlist(RunRecord run) {
        store.write(listOf(run.relayId(), run.user()) + "/" + entry(run), new byte[0]);
        store.write(listOf(run.relayId(), null) + "/" + entry(run), new byte[0]);
    }

    public boolean isListed(RunRecord run) {
        return store.status(listOf(run.relayId(), null) + "/" + entry(run)).isPresent();
    }

    /** Each entry is also the cursor of those after it. */
    public List<String> entries(Runs.Query query, int limit) {
        return store.list(
                listOf(query.relayId(), query.user()), query.cursorLike(ENTRY).orElse(""), limit);
    }

    public Optional<Journal> findEntry(String entry) {
        return find(runIdOf(entry));
    }

    /** Of an entry in a list, by its name or its whole key. */
    public static String runIdOf(String entry) {
        return entry.substring(entry.indexOf('-') + 1);
    }

    /** It may hold a pass whose end was recorded by a process that then died, or by an earlier release. */
    public List<Unfinished> unfinished() {
        return store.list(Unfinished.FOLDER).stream()
                .flatMap(name -> Unfinished.parse(name).stream())
                .toList();
    }

    public void forget(Unfinished pass) {
        store.delete(pass.key());
    }

    private Journal journal(RunRecord run) {
        return new Journal(store, documents, run);
    }

    private static String recordKey(String runId) {
        return Journal.folderOf(runId) + "/run.json";
    }

    private static String keyOf(Trigger trigger) {
        return KEYS + "/" + Documents.nameOf(trigger.relayId(), trigger.user(), trigger.key());
    }

    private static String listOf(String relayId, @Nullable String user) {
        return "lists/" + (user == null ? Documents.nameOf(relayId) : Documents.nameOf(relayId, user));
    }

    private static String entry(RunRecord run) {
        return "%013d-%s".formatted(END_OF_TIME - run.startedAt(), run.id());
    }
}
