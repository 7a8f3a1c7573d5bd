package dev.slotrun.temporal.internal.run;

import dev.slotrun.base.OwnFolders;
import dev.slotrun.base.Parallel;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.temporal.internal.store.Content;
import dev.slotrun.temporal.internal.store.Documents;
import dev.slotrun.temporal.internal.store.Tree;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One user's lasting folder for one Relay, which attempts have in numbered turns. A turn is taken by writing its first entry,
 * and given back by writing its second, which names the folder's content from then on. Each is written once. Whoever finds
 * a turn abandoned gives it back unchanged, so its holder, if it was only slow, can change nothing any more.
 */
public final class StoredState {
    static final String FOLDER = "state";

    private static final String TAKEN = ".taken";
    private static final String GIVEN = ".given";
    /** A store lists names in rising order, so a turn is named by what is left until this. */
    private static final long LAST_TURN = 999_999_999_999L;
    /** A holder looks for its own turn once it has given that back, and others may have had theirs by then. */
    private static final int TURNS_KEPT = 8;

    private static final Duration LONGEST_CLEARING = Duration.ofMinutes(1);
    private static final int MOST_COPIES = 20;

    private final Shared shared;
    private final String folder;

    /** Stored. {@code files} is null for an empty folder, and their content lies with the turn that wrote them. */
    public record Given(long turn, @Nullable Tree files) {}

    /** Stored. */
    public record Holder(String run, int pass, AttemptId attempt) {}

    /** Stored. {@code holder} is null for a service that is clearing the folder. */
    private record Taken(@Nullable Holder holder, String token, long at, Given before) {}

    private StoredState(Shared shared, String folder) {
        this.shared = shared;
        this.folder = folder;
    }

    public static StoredState of(Shared shared, String relayId, String user) {
        return new StoredState(shared, folderOf(user) + "/" + Documents.nameOf(relayId));
    }

    static Stream<StoredState> all(Shared shared) {
        return shared.store().list(FOLDER).stream()
                .flatMap(owner -> shared.store().list(FOLDER + "/" + owner).stream()
                        .map(name -> new StoredState(shared, FOLDER + "/" + owner + "/" + name)));
    }

    public static String folderOf(String user) {
        return FOLDER + "/" + Documents.nameOf(user);
    }

    /** A turn that is under way. */
    public final class Turn {
        private final long number;
        private final String user;
        private final Taken taken;

        private Turn(long number, String user, Taken taken) {
            this.number = number;
            this.user = user;
            this.taken = taken;
        }

        /** Writes the content into a folder that does not exist yet. */
        @TrustedPaths(TrustedPaths.Reason.OWN)
        public void restore(Path to) throws IOException {
            Tree files = taken.before().files();
            OwnFolders.makeReadable(to);
            if (files != null) {
                files.restore(to, shared.blobs(), blobsOf(taken.before().turn()));
            }
        }

        public String blobFolder() {
            return blobsOf(number);
        }

        public long bytesBefore() {
            return bytesIn(taken.before());
        }

        /** False if the turn was taken away, and the folder is as it was. */
        public boolean give(@Nullable Tree files) {
            var given = new Given(number, files);
            if (!giveBack(number, given).equals(Optional.of(given))
                    || shared.store().status(keyOf(number, TAKEN)).isEmpty()) {
                return false;
            }
            shared.sizes().set(user, sizeName(), bytesIn(given));
            for (String name : shared.store().list(folder + "/turns")) {
                if (numberOf(name) < number - TURNS_KEPT) {
                    shared.store().delete(folder + "/turns/" + name);
                }
            }
            for (String turn : shared.store().list(folder + "/blobs")) {
                if (Long.parseLong(turn) < number) {
                    shared.store().deleteBelow(folder + "/blobs/" + turn);
                }
            }
            return true;
        }

        /** Does nothing if it has been given back. */
        public void giveUnchanged() {
            var _ = giveBack(number, taken.before());
        }
    }

    /** Nothing while another has it. */
    public Optional<Turn> take(String user, @Nullable Holder holder) {
        long last = newestTurn();
        Optional<Given> before = last == 0
                ? Optional.of(new Given(0, null))
                : shared.documents()
                        .readAnew(keyOf(last, GIVEN), Given.class)
                        .or(() -> shared.documents()
                                .readAnew(keyOf(last, TAKEN), Taken.class)
                                .filter(other -> isAbandoned(other, holder))
                                .flatMap(other -> giveBack(last, other.before())));
        return before.map(given -> new Taken(holder, UUID.randomUUID().toString(), System.currentTimeMillis(), given))
                .filter(mine -> shared.documents()
                        .settleAnew(keyOf(last + 1, TAKEN), mine, Taken.class)
                        .equals(Optional.of(mine)))
                // After a long pause, that number may have been free only because its entries were old enough to go.
                .filter(_ -> newestTurn() == last + 1)
                .map(mine -> new Turn(last + 1, user, mine));
    }

    public long bytes() {
        return newestGiven()
                .flatMap(key -> shared.documents().readAnew(key, Given.class))
                .map(StoredState::bytesIn)
                .orElse(0L);
    }

    /** The content first, and then the entry that names it. It begins again if a later turn has removed either meanwhile. */
    void backUp(Parallel.Action<String> copy) throws IOException {
        for (int copies = 0; copies < MOST_COPIES; copies++) {
            String key = newestGiven().orElse(null);
            if (key == null) {
                return;
            }
            Given given = shared.documents().readAnew(key, Given.class).orElse(null);
            if (given != null && copyContent(given, copy)) {
                copy.on(key);
                if (shared.store().status(key).isPresent()) {
                    return;
                }
            }
        }
        throw new IOException("%s/%s changes faster than it can be copied; try again when it is quieter"
                .formatted(shared.store().url(), folder));
    }

    private boolean copyContent(Given given, Parallel.Action<String> copy) throws IOException {
        List<String> blobs = given.files() == null
                ? List.of()
                : given.files().files().stream()
                        .map(Tree.File::content)
                        .filter(content -> content.base64() == null)
                        .map(Content::sha256)
                        .distinct()
                        .toList();
        for (String blob : blobs) {
            copy.on(blobsOf(given.turn()) + "/" + blob);
        }
        return Set.copyOf(shared.store().list(blobsOf(given.turn()))).containsAll(blobs);
    }

    /** Its attempt or its run has ended, or this is the same attempt again, which was cut off before it began. */
    private boolean isAbandoned(Taken other, @Nullable Holder next) {
        Holder holder = other.holder();
        if (holder == null) {
            return System.currentTimeMillis() - other.at() > LONGEST_CLEARING.toMillis();
        }
        StoreJournal run =
                shared.runs().find(holder.run()).filter(StoreJournal::isStored).orElse(null);
        return run == null
                || holder.equals(next)
                || run.end(holder.attempt()).isPresent()
                || run.passEnd(holder.pass()).isPresent();
    }

    private Optional<Given> giveBack(long turn, Given given) {
        return shared.documents().settleAnew(keyOf(turn, GIVEN), given, Given.class);
    }

    private long newestTurn() {
        return shared.store().list(folder + "/turns", "", 1).stream()
                .mapToLong(StoredState::numberOf)
                .findFirst()
                .orElse(0);
    }

    private Optional<String> newestGiven() {
        return shared.store()
                .names(folder + "/turns", "", 4)
                .filter(name -> name.endsWith(GIVEN))
                .findFirst()
                .map(name -> folder + "/turns/" + name);
    }

    private static long bytesIn(Given given) {
        return given.files() == null ? 0 : given.files().bytes();
    }

    private static long numberOf(String name) {
        return LAST_TURN - Long.parseLong(name.substring(0, name.indexOf('.')));
    }

    private String keyOf(long turn, String kind) {
        return "%s/turns/%012d%s".formatted(folder, LAST_TURN - turn, kind);
    }

    private String blobsOf(long turn) {
        return folder + "/blobs/" + turn;
    }

    private String sizeName() {
        return "state-" + folder.substring(folder.lastIndexOf('/') + 1);
    }
}
